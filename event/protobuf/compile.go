package protobuf

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/holdfast/holdfast/event/internal/registry"
)

const rootFile = "(schema)"

func compile(ctx context.Context, text string, imports []registry.Import) (*schema, error) {
	s, sources := new(schema), maps.Clone(builtIn)
	for _, imported := range imports {
		sources[imported.Name] = imported.Schema
	}
	sources[rootFile] = text
	resolve := func(name string) (protocompile.SearchResult, error) {
		source, ok := sources[name]
		if !ok {
			return protocompile.SearchResult{}, errors.New("the import " + name + " is not among the schema's references")
		}
		file, spellsOutMaps, err := parse(name, source)
		if name == rootFile {
			s.spellsOutMaps = spellsOutMaps
		}
		return protocompile.SearchResult{Proto: file}, err
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(resolve))}
	files, err := compiler.Compile(ctx, rootFile)
	if err != nil {
		return nil, err
	}
	s.file, s.types = files[0], linker.ResolverFromFile(files[0])
	return s, nil
}

// parse takes what registries hold but protoc refuses: custom options that were mangled,
// and a map written as a message with the option map_entry.
func parse(name, source string) (file *descriptorpb.FileDescriptorProto, spellsOutMaps bool, err error) {
	problems := reporter.NewHandler(nil)
	tree, err := parser.Parse(name, strings.NewReader(source), problems)
	if err != nil {
		return nil, false, err
	}
	result, err := parser.ResultFromAST(tree, false, problems)
	if err != nil {
		return nil, false, err
	}
	file = result.FileDescriptorProto()
	err = protorange.Range(file.ProtoReflect(), func(path protopath.Values) error {
		if options, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			spellsOutMaps = tidyOptions(options) || spellsOutMaps
		}
		return nil
	})
	return file, spellsOutMaps, err
}

// tidyOptions drops custom options, which change no value, and applies map_entry.
func tidyOptions(m protoreflect.Message) (isMapEntry bool) {
	options, ok := m.Interface().(interface {
		GetUninterpretedOption() []*descriptorpb.UninterpretedOption
	})
	if !ok {
		return false
	}
	message, _ := m.Interface().(*descriptorpb.MessageOptions)
	written, field := slices.Clone(options.GetUninterpretedOption()), m.Descriptor().Fields().ByName("uninterpreted_option")
	m.Clear(field)
	for _, option := range written {
		switch name := option.GetName(); {
		case slices.ContainsFunc(name, (*descriptorpb.UninterpretedOption_NamePart).GetIsExtension):
		case message != nil && name[0].GetNamePart() == "map_entry":
			isMapEntry = option.GetIdentifierValue() == "true"
			message.MapEntry = new(isMapEntry)
		default:
			m.Mutable(field).List().Append(protoreflect.ValueOfMessage(option.ProtoReflect()))
		}
	}
	return isMapEntry
}
