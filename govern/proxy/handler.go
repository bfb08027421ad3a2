package proxy

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/hashrope/rope/govern"
	"github.com/hashrope/rope/internal/netrule"
)

// HeaderToken carries the proxy's own token, since Authorization is the upstream's.
const HeaderToken = "Hashrope-Token"

// minToken is long enough that the token is recognised wherever a client puts it.
const minToken = 2 * minSecret

// Handler serves /runs/LABEL/REST as a call of run LABEL to upstream/REST. In Replay
// mode upstream may be empty. Its own path, if any, is not part of a call's identity.
//
// A token, if given, must be in each request's HeaderToken, and is never sent on.
// Unless there is one and the request came over TLS, its peer and its Host must both
// be loopback. Requests that a web page of another origin makes are always refused.
func (p *Proxy) Handler(upstream, token string) (http.Handler, error) {
	if err := netrule.CheckToken(token); err != nil {
		return nil, err
	}
	if token != "" && len(token) < minToken {
		return nil, fmt.Errorf("the proxy's token needs at least %d characters", minToken)
	}
	base, err := url.Parse(upstream) // its error would quote a password
	switch {
	case upstream == "" && p.opts.Runtime.Mode == govern.Replay:
	case err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "":
		return nil, fmt.Errorf("%s mode needs an upstream of the form http(s)://HOST[:PORT][/PATH]", p.opts.Runtime.Mode)
	case base.User != nil || base.RawQuery != "" || base.Fragment != "":
		return nil, errors.New("the upstream cannot have a user or a query; clients send their own credentials")
	}
	return &handler{p, base, token}, nil
}

type handler struct {
	proxy    *Proxy
	upstream *url.URL
	token    string
}

func (h *handler) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var resp *http.Response
	to, f := parseRoute(req.URL.EscapedPath())
	if f = cmp.Or(h.permit(req), f); f != nil {
		h.proxy.opts.Logger.WarnContext(req.Context(), f.code, "peer", req.RemoteAddr, "detail", f.message)
		resp = f.response(req)
	} else {
		to.token = h.token
		var err error
		if resp, err = h.proxy.roundTrip(to, h.redirect(req, to)); err != nil {
			panic(http.ErrAbortHandler) // the client has left
		}
	}
	defer resp.Body.Close() //nolint:errcheck // it is only read
	if write(w, resp) != nil {
		panic(http.ErrAbortHandler) // or a stream that broke would seem to have ended
	}
}

// permit keeps stored answers from other machines, and from web pages, which can
// reach loopback directly or under a name of their own.
func (h *handler) permit(req *http.Request) *failure {
	if req.TLS == nil || h.token == "" {
		if peer, _, err := net.SplitHostPort(req.RemoteAddr); err == nil && !netrule.IsLoopback(peer) {
			return forbidden.errorf("without a token and TLS the proxy answers only this machine")
		}
		if !netrule.IsLoopback((&url.URL{Host: req.Host}).Hostname()) {
			return forbidden.errorf("without a token and TLS the Host must be localhost or a loopback address")
		}
	}
	own := "http://" + req.Host
	if req.TLS != nil {
		own = "https://" + req.Host
	}
	origin, site := cmp.Or(req.Header.Get("Origin"), own), req.Header.Get("Sec-Fetch-Site")
	if origin != own || site == "cross-site" || site == "same-site" {
		return forbidden.errorf("the proxy does not answer web pages of another origin")
	}
	if h.token != "" && subtle.ConstantTimeCompare([]byte(req.Header.Get(HeaderToken)), []byte(h.token)) != 1 {
		return unauthorized.errorf("the header %s must have the proxy's token", HeaderToken)
	}
	return nil
}

func parseRoute(path string) (route, *failure) {
	rest, isRun := strings.CutPrefix(path, "/runs/")
	escaped, rest, _ := strings.Cut(rest, "/")
	label, err := url.PathUnescape(escaped)
	if !isRun || err != nil || label == "" {
		return route{}, noRoute.errorf("the proxy serves /runs/LABEL/...; put that at the end of the client's base URL")
	}
	plain, err := url.PathUnescape(rest)
	if err != nil || slices.Contains(strings.FieldsFunc(plain, func(c rune) bool { return c == '/' || c == '\\' }), "..") {
		return route{}, badRequest.errorf("a path cannot have a segment \"..\"")
	}
	return route{label: label, path: "/" + rest}, nil
}

// redirect returns a request as the upstream is to get it.
func (h *handler) redirect(req *http.Request, to route) *http.Request {
	out := req.Clone(req.Context())
	out.RequestURI, out.Host, out.Close = "", "", false
	out.URL = &url.URL{
		Scheme: h.upstream.Scheme, Host: h.upstream.Host, RawQuery: req.URL.RawQuery,
		RawPath: strings.TrimSuffix(h.upstream.EscapedPath(), "/") + to.path,
	}
	out.URL.Path, _ = url.PathUnescape(out.URL.RawPath) // both parts came from EscapedPath
	maps.DeleteFunc(out.Header, func(name string, values []string) bool {
		return name == HeaderToken || h.token != "" && strings.Contains(strings.Join(values, ","), h.token)
	})
	return out
}

// write sends a response, and a stream's events as they come.
func write(w http.ResponseWriter, resp *http.Response) error {
	w.Header()["Content-Type"] = nil // or net/http would guess one
	maps.Copy(w.Header(), resp.Header)
	var body io.Writer = w
	if resp.ContentLength > 0 {
		w.Header().Set("Content-Length", strconv.FormatInt(resp.ContentLength, 10))
	}
	if w.WriteHeader(resp.StatusCode); resp.ContentLength < 0 {
		body = flusher{w}
		if _, err := body.Write(nil); err != nil {
			return err
		}
	}
	_, err := io.Copy(body, resp.Body)
	return err
}

type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err == nil {
		err = http.NewResponseController(f.w).Flush()
	}
	if errors.Is(err, http.ErrNotSupported) || errors.Is(err, http.ErrBodyNotAllowed) {
		err = nil
	}
	return n, err
}
