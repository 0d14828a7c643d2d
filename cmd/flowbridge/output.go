package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"flowbridge/flows"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func wantsColour(file *os.File) bool { return isTerminal(file) && os.Getenv("NO_COLOR") == "" }

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func printProblems(to *os.File, problems []flows.Problem) {
	for _, problem := range problems {
		problem.Render(to, wantsColour(to))
	}
}

// counted gives "1 flow" or "2 flows".
func counted[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
