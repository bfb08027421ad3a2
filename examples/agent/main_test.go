package main

import (
	"context"
	"log"
	"os"
)

func Example() {
	if err := demo(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// record: "Your order has shipped." after 3 calls; 140 tokens spent, 0 avoided
	// replay: "Your order has shipped." after 0 calls; 140 tokens spent, 140 avoided
	// replay missed at step 1, a model_call: it differs from the recorded step b05bfbeed1ac
	// at $.messages[1].content
	//   recorded:  "Where·is·order·12?"
	//   requested: "Where·is·order·12?·"
	//                                 ^
}
