package arbiter_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/hashrope/rope/arbiter"
)

func TestAmountForms(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0", "0.000": "0", "0e-99": "0", "007": "7", "1.0": "1", ".5": "0.5", "5.": "5", "1e3": "1000", "1.50E-7": "0.00000015",
		"18446744073709551615": "18446744073709551615", "18446744073709551616.0": "18446744073709551616",
		"1e29": "1" + strings.Repeat("0", 29), "1e-40": "0." + strings.Repeat("0", 39) + "1",
	} {
		if a, err := arbiter.ParseAmount(text); err != nil || a.String() != want || a != arbiter.MustParse(want) {
			t.Errorf("%s = %v, %v; want %s", text, a, err, want)
		}
	}
	for _, text := range []string{
		"", ".", "-1", "-0", "+1", "NaN", "Inf", "infinity", "e5", "1e", "1,5", "1_000", " 1", "0x10", "1.2.3", ".-5", "１",
		"1e30", "1e-41", "1e999999999999", strings.Repeat("1", 5000),
	} {
		if a, err := arbiter.ParseAmount(text); !errors.Is(err, arbiter.ErrInvalid) {
			t.Errorf("%.20q = %v, %v", text, a, err)
		}
	}
}

func TestAmountJSON(t *testing.T) {
	var c arbiter.Charges
	if err := json.Unmarshal([]byte(`{"a": 0.10, "b": "9007199254740993", "c": 1e-5}`), &c); err != nil {
		t.Fatal(err)
	}
	if got := string(must(json.Marshal(c))); got != `{"a":"0.1","b":"9007199254740993","c":"0.00001"}` {
		t.Error(got)
	}
	for _, text := range []string{`-1`, `"-1"`, `null`, `true`, `[]`, `""`} {
		if err := json.Unmarshal([]byte(`{"a":`+text+`}`), &c); err == nil {
			t.Errorf("%s was read as %v", text, c["a"])
		}
	}
}

func FuzzAmount(f *testing.F) {
	seeds := []string{"0", "0.1", "0.25", "9.99", "10", "1e-40", "18446744073709551615", "18446744073709551616", "99999999999999999999999999999.5"}
	for _, x := range seeds {
		for _, y := range seeds {
			f.Add(x, y)
		}
	}
	f.Fuzz(func(t *testing.T, x, y string) {
		a, errA := arbiter.ParseAmount(x)
		b, errB := arbiter.ParseAmount(y)
		if errA != nil || errB != nil {
			return
		}
		rat := func(a arbiter.Amount) *big.Rat {
			r, _ := new(big.Rat).SetString(a.String())
			return r
		}
		if a.Cmp(b) != rat(a).Cmp(rat(b)) || rat(a.Add(b)).Cmp(new(big.Rat).Add(rat(a), rat(b))) != 0 || a.Add(b).Sub(b) != a || !a.Sub(a.Add(b)).IsZero() {
			t.Errorf("%v and %v: order %d, sum %v", a, b, a.Cmp(b), a.Add(b))
		}
		if p, err := a.Mul(b); err == nil && rat(p).Cmp(new(big.Rat).Mul(rat(a), rat(b))) != 0 {
			t.Errorf("%v × %v = %v", a, b, p)
		}
	})
}

func TestDecimalAgreesWithItsText(t *testing.T) {
	for _, n := range []uint64{0, 1, 7, 10, 99, 100, 120, 1_000_000, 1_234_500, 1<<64 - 1} {
		for exponent := int32(-45); exponent <= 35; exponent++ {
			got, err := arbiter.Decimal(n, exponent)
			want, wantErr := arbiter.ParseAmount(fmt.Sprintf("%de%d", n, exponent))
			if got != want || (err == nil) != (wantErr == nil) {
				t.Errorf("Decimal(%d, %d) = %s, %v; want %s, %v", n, exponent, got, err, want, wantErr)
			}
		}
	}
}
