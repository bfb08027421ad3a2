package proxy

import (
	"hash/maphash"
	"strings"

	"github.com/hashrope/rope/canon"
)

// api is a kind of request whose history and stream are understood.
type api uint8

const (
	otherAPI     api = iota
	chatAPI          // OpenAI's Chat Completions
	responsesAPI     // OpenAI's Responses
	messagesAPI      // Anthropic's Messages
	countingAPI      // either's count of a request's tokens, which spends none
)

func apiOf(path string) api {
	ends := func(ending string) bool { return strings.HasSuffix(strings.TrimSuffix(path, "/"), ending) }
	switch {
	case ends("/chat/completions"):
		return chatAPI
	case ends("/responses"):
		return responsesAPI
	case ends("/messages"):
		return messagesAPI
	case ends("/messages/count_tokens"), ends("/responses/input_tokens"):
		return countingAPI
	}
	return otherAPI
}

// mark is a hash of a conversation up to some message. Marks are never stored, and
// only choose a call's parent, so a collision could not give a wrong answer.
type mark uint64

var seed = maphash.MakeSeed()

func (m mark) then(text string) mark {
	return mark(maphash.Comparable(seed, [2]uint64{uint64(m), maphash.String(seed, text)}))
}

// responseMark stands for the conversation that the provider keeps under a response's id.
func responseMark(id string) mark { return mark(0).then(id) }

// history is the marks of a request's conversation.
type history struct {
	prefixes []mark // the proper ones, shortest first
	whole    mark   // 0 if there are no messages
}

func (h *history) add(m mark) {
	if h.whole != 0 {
		h.prefixes = append(h.prefixes, h.whole)
	}
	h.whole = m
}

func historyOf(a api, body canon.Value) (h history) {
	var messages canon.Value
	last := mark(a)
	switch a {
	case chatAPI, messagesAPI:
		messages, _ = body.Get("messages")
	case responsesAPI:
		messages, _ = body.Get("input")
		if id := textOf(body, "previous_response_id"); id != "" {
			last = responseMark(id)
			h.prefixes = append(h.prefixes, last)
		}
		if messages.Type() == canon.TypeString { // short for one message from the user
			h.add(last.then("content").then(messages.String()).then("role").then(`"user"`))
		}
	}
	for message := range messages.Elements() {
		last = last.thenObject(message, true)
		h.add(last)
	}
	return h
}

// thenObject adds a message or a block of its content. Agents move their prompt
// cache's markers from one request to the next, and wrap a string in a block to
// hold one, so neither counts as a difference.
func (m mark) thenObject(v canon.Value, isMessage bool) mark {
	if v.Type() != canon.TypeObject {
		return m.then(v.String())
	}
	for key, value := range v.Fields() {
		switch {
		case key == "cache_control":
		case key == "content" && isMessage && value.Type() == canon.TypeArray:
			m = m.then(key)
			for block := range value.Elements() {
				if text, ok := block.Get("text"); ok {
					m = m.then(text.String())
				} else {
					m = m.thenObject(block, false)
				}
			}
		default:
			m = m.then(key).then(value.String())
		}
	}
	return m
}

// textOf returns the string under a key, or "".
func textOf(object canon.Value, key string) string {
	v, _ := object.Get(key)
	text, _ := v.Text()
	return text
}
