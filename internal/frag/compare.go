package frag

// Stretches are compared a block at a time with the runtime's vectorised
// equality, which also returns at once when both sides are the same memory.
var blockSizes = [...]int{16 << 10, 512, 16, 1}

// Prefix returns the length of the longest common prefix of a and b.
func Prefix(a, b string) int {
	limit := min(len(a), len(b))
	if a[:limit] == b[:limit] {
		return limit
	}
	n := 0
	for _, step := range blockSizes {
		for n+step <= limit && a[n:n+step] == b[n:n+step] {
			n += step
		}
	}
	return n
}

// Suffix returns the length of the longest common suffix of a and b.
func Suffix(a, b string) int {
	limit := min(len(a), len(b))
	n := 0
	for _, step := range blockSizes {
		for n+step <= limit && a[len(a)-n-step:len(a)-n] == b[len(b)-n-step:len(b)-n] {
			n += step
		}
	}
	return n
}

// CommonPrefix returns the length of the longest common prefix of t and u.
func (t Text) CommonPrefix(u Text) int {
	var a, b string
	for n, i, j := 0, 0, 0; ; {
		for ; a == "" && i < t.Count(); i++ {
			a = t.Part(i)
		}
		for ; b == "" && j < u.Count(); j++ {
			b = u.Part(j)
		}
		same := Prefix(a, b)
		if same == 0 {
			return n
		}
		n, a, b = n+same, a[same:], b[same:]
	}
}

// CommonSuffix returns the length of the longest common suffix of t and u, up to limit.
func (t Text) CommonSuffix(u Text, limit int) int {
	var a, b string
	for n, i, j := 0, t.Count(), u.Count(); ; {
		for ; a == "" && i > 0; i-- {
			a = t.Part(i - 1)
		}
		for ; b == "" && j > 0; j-- {
			b = u.Part(j - 1)
		}
		same := Suffix(a[max(0, len(a)-(limit-n)):], b)
		if same == 0 {
			return n
		}
		n, a, b = n+same, a[:len(a)-same], b[:len(b)-same]
	}
}

// Equal reports whether t and u hold the same bytes.
func (t Text) Equal(u Text) bool { return t.size == u.size && t.CommonPrefix(u) == t.size }
