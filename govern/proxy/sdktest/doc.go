// Package sdktest runs the providers' own Go clients against the proxy. It is a
// module of its own, which keeps them out of our users' dependencies.
package sdktest
