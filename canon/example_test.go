package canon_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/hashrope/rope/canon"
)

func ExampleParse() {
	v, _ := canon.Parse([]byte(`{ "b": "\u00e9", "a": [-0, 9007199254740993] }`))
	fmt.Println(v)
	_, err := canon.Parse([]byte(`{"options": {"temperature": 0.7}}`))
	fmt.Println(err)
	// Output:
	// {"a":[0,9007199254740993],"b":"é"}
	// at $.options.temperature (line 1, byte 28): a float has no canonical form; wrap the value, or use a string or an integer
}

func ExampleWrap() {
	v, _ := canon.Wrap([]byte(`{"temperature": 0.70}`))
	fmt.Println(v)
	fmt.Println(string(canon.Unwrap(v)))

	var request struct{ Temperature float64 }
	if err := v.Decode(&request); err != nil {
		log.Fatal(err)
	}
	fmt.Println(request.Temperature)
	// Output:
	// {"temperature":{"$json":"0.70"}}
	// {"temperature":0.70}
	// 0.7
}

func ExampleList() {
	var history canon.List
	for _, text := range []string{"hi", "are you there?"} {
		message, _ := canon.Marshal(map[string]string{"role": "user", "content": text})
		if err := history.Append(message); err != nil {
			log.Fatal(err)
		}
		// The history is spliced in, not encoded again.
		request, _ := canon.Marshal(map[string]any{"model": "m", "messages": history})
		fmt.Println(request)
	}
	// Output:
	// {"messages":[{"content":"hi","role":"user"}],"model":"m"}
	// {"messages":[{"content":"hi","role":"user"},{"content":"are you there?","role":"user"}],"model":"m"}
}

func ExampleDecoder() {
	d := canon.NewDecoder(strings.NewReader("[\n {\"b\": 1, \"a\": 2},\n true\n]"))
	if err := d.Enter(canon.TypeArray); err != nil {
		log.Fatal(err)
	}
	for more, _ := d.More(); more; more, _ = d.More() {
		v, _ := d.Value()
		fmt.Println(d.Line(), v)
	}
	fmt.Println(d.Leave()) // it repeats any earlier error
	// Output:
	// 2 {"a":2,"b":1}
	// 3 true
	// <nil>
}
