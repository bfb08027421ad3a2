package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/hashrope/rope/custody"
	"github.com/hashrope/rope/hashrope"
	"github.com/hashrope/rope/seal"
)

// Custody says where the server keeps signed checkpoints of the store's log seal.
// It appends one when it starts, at each interval in which the log grew, and when
// it stops. If the first fails, it does not serve; a later failure is logged and counted.
type Custody struct {
	// Path is the custody file, which must lie outside the store.
	Path string
	// Signer signs the records, and Trusted lists the other keys that may have signed earlier ones.
	Signer  seal.Signer
	Trusted []note.Verifier
	// Every is the interval. The default is a minute.
	Every time.Duration
}

// custodyWait bounds the wait for another process that is appending to the file.
const custodyWait = 30 * time.Second

// keepCustody signs checkpoints before, during and after serve.
func (s *server) keepCustody(serve func() error) error {
	log, err := as[logSealer](s.store, noLogSeal)
	var signed seal.Checkpoint
	if err == nil {
		err = s.deposit(log, &signed)
	}
	if err != nil {
		return fmt.Errorf("custody: %w", err)
	}
	stop := every(s.opts.Custody.Every, func() {
		if err := s.deposit(log, &signed); err != nil {
			s.metrics.custodyFailures.Inc()
			s.opts.Logger.Error("no checkpoint was put in custody", "error", err)
		}
	})
	serveErr := serve()
	stop()
	if err := s.deposit(log, &signed); err != nil {
		return errors.Join(serveErr, fmt.Errorf("custody of the last checkpoint: %w", err))
	}
	return serveErr
}

// deposit appends the store's checkpoint unless that is the one last signed, which it then becomes.
func (s *server) deposit(log logSealer, signed *seal.Checkpoint) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.alive), custodyWait)
	defer cancel()
	c, err := log.Checkpoint(ctx)
	if err != nil || c == *signed {
		return err
	}
	to := s.opts.Custody
	opts := custody.Options{Signer: to.Signer, Trusted: to.Trusted, Hashes: log.Hashes(ctx)}
	if engine, ok := s.store.(*hashrope.Store); ok {
		opts.StoreDir = engine.Dir()
	}
	receipt, err := custody.Append(ctx, to.Path, c.Record(s.opts.Clock()), opts)
	if receipt.Torn > 0 {
		s.opts.Logger.Warn("the custody file ended in an interrupted append", "bytes", receipt.Torn, "kept_in", to.Path+custody.TornSuffix)
	}
	if err != nil {
		return err
	}
	*signed = c
	s.metrics.custodyEvents.Set(float64(c.Tree.N))
	s.opts.Logger.Debug("put a checkpoint in custody", "events", c.Tree.N, "sequence", receipt.Record.Sequence)
	return nil
}
