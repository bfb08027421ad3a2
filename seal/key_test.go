package seal_test

import (
	"strings"
	"testing"

	"github.com/hashrope/rope/seal"
)

func TestKeysAsSaved(t *testing.T) {
	for seed := range byte(8) { // some of these have a "+" in their base64
		private, public := keyTexts("Zoë@example.com", seed)
		for how, data := range resaved([]byte("  " + private[:60] + "\n" + private[60:] + "\t\n")) {
			signer, err := seal.ParseSigner(data)
			if err != nil {
				t.Fatalf("%s: %v", how, err)
			}
			verifier, err := seal.ParseVerifier(resaved([]byte(public + " \n"))[how])
			if err != nil {
				t.Fatalf("%s: %v", how, err)
			}
			message := []byte("message")
			if signature := must(signer.Sign(message)); !verifier.Verify(message, signature) || !signer.Verifier().Verify(message, signature) {
				t.Errorf("%s: the halves do not match", how)
			}
		}
	}
}

func TestWrongKeyText(t *testing.T) {
	private, public := keyTexts("ops", 1)
	signer := func(text string) error { return errOf(seal.ParseSigner([]byte(text))) }
	verifier := func(text string) error { return errOf(seal.ParseVerifier([]byte(text))) }
	for _, test := range []struct {
		err  error
		want string
	}{
		{signer(public), "this is a public key"},
		{verifier(private), "this is a private key"},
		{verifier(public + "\n" + private), "this is a private key"},
		{signer(private[:len(private)-4]), "not a private key"},
		{signer(""), "not a private key"},
		{verifier(private[1:]), "not a public key"},
		{verifier("\xff\xfe\x00"), "not a public key"},
	} {
		wantOtherError(t, test.want, test.err)
		if text := test.err.Error(); !strings.Contains(text, test.want) || strings.Contains(text, private[30:38]) {
			t.Errorf("error = %q, want %q and none of the key", text, test.want)
		}
	}
}

func TestBadKeyNames(t *testing.T) {
	for _, name := range []string{"", "a b", "a+b", "a\x1b", "\xff", strings.Repeat("a", 257)} {
		if _, _, err := seal.GenerateKey(nil, name); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}
