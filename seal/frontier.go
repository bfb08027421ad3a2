package seal

import (
	"crypto/sha256"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"
)

// Frontier is the right edge of the log's Merkle tree: enough to add a leaf and
// to compute the root. The zero Frontier is the empty log, and a copy is independent.
type Frontier struct {
	// Size is the number of leaves.
	Size uint64
	// Peaks[i] is the hash of the last complete subtree of 2^i leaves, if bit i of Size is set.
	Peaks [48]tlog.Hash
}

// Append adds a leaf hash. It calls completed, if not nil, for each subtree
// above the leaf that is now complete: the nth of those with 2^level leaves.
func (f *Frontier) Append(hash tlog.Hash, completed func(level int, n uint64, hash tlog.Hash)) {
	level := 0
	for ; f.Size>>level&1 == 1; level++ {
		hash = tlog.NodeHash(f.Peaks[level], hash)
		f.Peaks[level] = tlog.Hash{}
		if completed != nil {
			completed(level+1, f.Size>>(level+1), hash)
		}
	}
	f.Peaks[level] = hash
	f.Size++
}

// Tree returns the size and root hash of the log.
func (f *Frontier) Tree() tlog.Tree {
	if f.Size == 0 {
		return tlog.Tree{Hash: sha256.Sum256(nil)}
	}
	root := f.Peaks[bits.TrailingZeros64(f.Size)]
	for rest := f.Size & (f.Size - 1); rest != 0; rest &= rest - 1 {
		root = tlog.NodeHash(f.Peaks[bits.TrailingZeros64(rest)], root)
	}
	return tlog.Tree{N: int64(f.Size), Hash: root}
}
