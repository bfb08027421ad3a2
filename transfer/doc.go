// Package transfer moves runs between stores and files.
//
// Ingest and ExportChat read and write chat transcripts. ExportManifest, ExportOps,
// Import and VerifyFile handle the files of Pollard's runtimes: a subtree manifest,
// an operation log and an SQLite recording. Merge and Verify work on any store.
//
// Files are streamed. Memory holds one node's content at a time, and about a
// hundred bytes for each of the others. The package links no SQL driver; a caller
// who reads recordings supplies File.OpenSQLite.
package transfer
