package mcptools_test

import (
	"context"
	"fmt"
	"log"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hashrope/rope/govern"
	"github.com/hashrope/rope/govern/mcptools"
	"github.com/hashrope/rope/store/memory"
)

func Example() {
	ctx, s := context.Background(), memory.New()
	agent := func(opts mcptools.Options) {
		run, tools, err := mcptools.Start(ctx, s, "trip", opts)
		if err != nil {
			log.Fatal(err)
		}
		result, err := mcptools.Call(ctx, run, tools[0].Name, map[string]any{"city": "Oslo"})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(opts.Runtime.Mode, result.Content[0].(*mcp.TextContent).Text)
	}

	session := connectToWeather(ctx)
	agent(mcptools.Options{Servers: []mcptools.Server{{Session: session}}})
	_ = session.Close()
	agent(mcptools.Options{Runtime: govern.Options{Mode: govern.Replay}})
	// Output:
	// record It is sunny in Oslo.
	// replay It is sunny in Oslo.
}

func connectToWeather(ctx context.Context) *mcp.ClientSession {
	type place struct {
		City string `json:"city"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "weather"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "forecast"}, func(_ context.Context, _ *mcp.CallToolRequest, p place) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "It is sunny in " + p.City + "."}}}, nil, nil
	})
	near, far := mcp.NewInMemoryTransports()
	if _, err := server.Connect(ctx, far, nil); err != nil {
		log.Fatal(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(ctx, near, nil)
	if err != nil {
		log.Fatal(err)
	}
	return session
}
