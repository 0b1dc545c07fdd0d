package canon

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
)

// maxInline is the longest form that an object keeps. A longer one gives way to
// its digest, or sorting would copy it again at every level of nesting.
const maxInline = 512

// member is a member's place in Scanner.out: its name's form, then its value's.
// A lifted member has no value there.
type member struct{ start, value, end int }

func (m member) nameSize() int { return m.value - m.start }

func (s *Scanner) object(i int, at *node, depth int) (int, error) {
	if depth <= 0 {
		return 0, ErrDepth
	}
	start, first := len(s.out), len(s.members)
	i = s.skipSpace(i + 1)
	for more := s.peek(i) != '}'; more; {
		end, err := s.member(i, at, depth-1)
		if err != nil {
			return 0, err
		}
		i, more = s.skipComma(end)
	}
	if s.peek(i) != '}' {
		return 0, s.unexpected(i)
	}
	members := s.members[first:]
	s.members = s.members[:first]
	if err := s.sort(members); err != nil {
		return 0, err
	}
	s.rewrite(start, members)
	return i + 1, nil
}

func (s *Scanner) member(i int, parent *node, depth int) (int, error) {
	if s.peek(i) != '"' {
		return 0, s.unexpected(i)
	}
	m := member{start: len(s.out)}
	i, err := s.string(i)
	if err != nil {
		return 0, err
	}
	m.value = len(s.out)
	if i = s.skipSpace(i); s.peek(i) != ':' {
		return 0, s.unexpected(i)
	}
	i = s.skipSpace(i + 1)
	at := parent.child(s.name(m))
	end, err := s.value(i, at, depth)
	if err != nil {
		return 0, err
	}
	if at != nil && at.lifted {
		s.found[at.slot] = s.src[i:end:end]
		if at.subject {
			s.subject = append(s.subject[:0], s.out[m.value:]...)
		}
		s.out = s.out[:m.value]
	}
	m.end = len(s.out)
	s.members = append(s.members, m)
	return end, nil
}

func (s *Scanner) name(m member) []byte { return s.out[m.start+1 : m.value-1] }

// compare puts shorter names first, which decides most pairs without reading them.
func (s *Scanner) compare(a, b member) int {
	if d := a.nameSize() - b.nameSize(); d != 0 {
		return d
	}
	return bytes.Compare(s.name(a), s.name(b))
}

// sort orders members by name, and refuses a name that occurs twice.
func (s *Scanner) sort(members []member) error {
	// Insertion alone is quickest for the usual few. For many it only has to
	// look for neighbours that are equal.
	const few = 16
	if len(members) > few {
		slices.SortFunc(members, s.compare)
	}
	for i, m := range members {
		for ; i > 0 && members[i-1].nameSize() >= m.nameSize(); i-- {
			order := s.compare(members[i-1], m)
			if order == 0 {
				return fmt.Errorf("it has the member %.60q twice in one object", s.name(m))
			}
			if order < 0 {
				break
			}
			members[i] = members[i-1]
		}
		members[i] = m
	}
	return nil
}

// rewrite replaces the output from start on with the form of the object that
// has these sorted members.
func (s *Scanner) rewrite(start int, members []member) {
	tail := len(s.out)
	out := append(slices.Grow(s.out, tail-start+2), '{')
	for _, m := range members {
		if m.end > m.value {
			out = append(out, out[m.start:m.end]...)
		}
	}
	out = append(out, '}')
	form := out[tail:]
	if len(form) <= maxInline {
		s.out = append(out[:start], form...)
		return
	}
	digest := sha256.Sum256(form)
	s.out = append(append(out[:start], markDigest), digest[:]...)
}
