package avro

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/twmb/avro"
)

// withoutDefaults removes what reading with the writer's schema never uses. Registries
// accept defaults of the wrong type, which the library would refuse.
func withoutDefaults(schema string) (string, error) {
	var text bytes.Buffer
	lax := jsontext.AllowDuplicateNames(true)
	in, out := jsontext.NewDecoder(strings.NewReader(schema), lax), jsontext.NewEncoder(&text, lax)
	for {
		token, err := in.ReadToken()
		if errors.Is(err, io.EOF) {
			return text.String(), nil
		} else if err != nil {
			return "", err
		}
		if within, tokens := in.StackIndex(in.StackDepth()); within == '{' && tokens%2 == 1 && token.Kind() == '"' && token.String() == "default" {
			err = in.SkipValue()
		} else {
			err = out.WriteToken(token)
		}
		if err != nil {
			return "", err
		}
	}
}

// rivals returns the short names of the records that share a union with another record.
// A union at the top doesn't count: its branch gives the schema's name.
func rivals(root *avro.SchemaNode) map[string]bool {
	records, found := map[string]bool{}, map[string]bool{}
	var unions []*avro.SchemaNode
	walk(root, func(node *avro.SchemaNode) {
		if node.Type == "record" {
			records[shortName(node)] = true
		} else if len(node.Branches) > 1 && node != root {
			unions = append(unions, node)
		}
	})
	for _, union := range unions {
		var names []string
		for i := range union.Branches {
			if name := shortName(&union.Branches[i]); records[name] {
				names = append(names, name)
			}
		}
		for _, name := range names {
			found[name] = found[name] || len(names) > 1
		}
	}
	return found
}

func walk(node *avro.SchemaNode, visit func(*avro.SchemaNode)) {
	if node == nil {
		return
	}
	visit(node)
	walk(node.Items, visit)
	walk(node.Values, visit)
	for i := range node.Fields {
		walk(&node.Fields[i].Type, visit)
	}
	for i := range node.Branches {
		walk(&node.Branches[i], visit)
	}
}

// shortName is the name of a record, or of what a reference refers to, without its namespace.
func shortName(node *avro.SchemaNode) string {
	name := node.Type
	if name == "record" {
		name = node.Name
	}
	return name[strings.LastIndexByte(name, '.')+1:]
}

func fullName(node *avro.SchemaNode) string {
	if node.Namespace == "" || strings.Contains(node.Name, ".") {
		return node.Name
	}
	return node.Namespace + "." + node.Name
}
