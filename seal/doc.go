// Package seal computes the two seals of a store, and signs and checks what an
// auditor is given. It works on hashes and bytes, and opens no file.
//
// The run seal is Pollard's rolling digest over a subtree in walk order. It covers
// each node's id, and so its payload and ancestry, and its result. It leaves out
// metadata, refs and time. Chain computes it, and Run keeps it up to date.
//
// The log seal is an RFC 6962 Merkle tree with a leaf for every Event in commit
// order, so it covers those too, and deletions. Frontier keeps it up to date.
// A Checkpoint is its signed size and root, and a Proof ties one node to that.
package seal
