package disk

import (
	"errors"
	"os"
)

// Temp makes a private file in dir, or in os.TempDir if that is "", which Close removes.
// Where the system allows, it has no name, so that not even a crash leaves it behind.
func Temp(dir string) (File, error) {
	f, err := os.CreateTemp(dir, "hashrope-*")
	if err != nil {
		return nil, err
	}
	if os.Remove(f.Name()) != nil {
		return namedTemp{osFile{f}}, nil
	}
	return osFile{f}, nil
}

type namedTemp struct{ osFile }

func (f namedTemp) Close() error { return errors.Join(f.osFile.Close(), os.Remove(f.Name())) }
