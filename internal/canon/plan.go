package canon

// Plan names the members that a scan picks out of a document. The zero value
// picks none. Once filled, a Plan may be shared between goroutines.
type Plan struct {
	root  node
	slots int
}

// Slot stands for one member of a Plan.
type Slot int

type node struct {
	name     string
	children []*node
	slot     Slot
	lifted   bool
	subject  bool
}

// Lift has a scan report the member at path, and leave it out of the canonical
// form of the object that holds it.
func (p *Plan) Lift(path ...string) Slot {
	return p.lift(path).slot
}

// Subject is like Lift, and also makes that member, where a document has it,
// the value that [Scanner.Form] describes.
func (p *Plan) Subject(path ...string) Slot {
	n := p.lift(path)
	n.subject = true
	return n.slot
}

func (p *Plan) lift(path []string) *node {
	n := &p.root
	for _, name := range path {
		next := n.child([]byte(name))
		if next == nil {
			next = &node{name: name}
			n.children = append(n.children, next)
		}
		n = next
	}
	if !n.lifted {
		n.lifted, n.slot = true, Slot(p.slots)
		p.slots++
	}
	return n
}

func (n *node) child(name []byte) *node {
	if n == nil {
		return nil
	}
	for _, c := range n.children {
		if c.name == string(name) {
			return c
		}
	}
	return nil
}
