package pgproxy

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
)

// link is one client's connection, and the server's that belongs to it.
type link struct {
	client, server net.Conn
	trap           *atomic.Pointer[Trap]
	silent         atomic.Bool
}

func (l *link) run() {
	pump := func(from, to net.Conn) {
		l.forward(from, to)
		if !l.silent.Load() {
			l.close()
		}
	}
	var pumps sync.WaitGroup
	pumps.Go(func() { pump(l.client, l.server) })
	pumps.Go(func() { pump(l.server, l.client) })
	pumps.Wait()
	l.close()
}

func (l *link) close() {
	l.client.Close()
	l.server.Close()
}

// forward copies messages until either side fails.
func (l *link) forward(from, to net.Conn) {
	out := bufio.NewWriter(writerFunc(func(data []byte) (int, error) {
		if l.silent.Load() {
			return len(data), nil
		}
		return to.Write(data)
	}))
	// Whatever has gathered goes out before a read that may block.
	in := bufio.NewReader(readerFunc(func(data []byte) (int, error) {
		if err := out.Flush(); err != nil {
			return 0, err
		}
		return from.Read(data)
	}))

	fromClient, copied := from == l.client, false
	for first := true; ; first = false {
		header := 5 // a type and a length
		if first && fromClient {
			header = 4 // the startup message has no type
		}
		frame, err := readFrame(in, header)
		if err != nil {
			return
		}
		message := Message{FromClient: fromClient, Type: frame[0], Body: frame[header:], AfterCopy: copied}
		if tag := message.tag().String(); tag == "BEGIN" || strings.HasPrefix(tag, "COPY") {
			copied = tag != "BEGIN"
		}
		if trap := l.trap.Load(); trap != nil && !l.silent.Load() && trap.catches(message) {
			_ = out.Flush() // the next write reports a failure
			if !trap.hold() {
				return
			}
		}
		if _, err := out.Write(frame); err != nil {
			return
		}
	}
}

// readFrame reads one message. Its header ends with a length, which counts itself and the body.
func readFrame(in *bufio.Reader, header int) ([]byte, error) {
	start, err := in.Peek(header)
	if err != nil {
		return nil, err
	}
	frame := make([]byte, header-4+int(binary.BigEndian.Uint32(start[header-4:])))
	_, err = io.ReadFull(in, frame)
	return frame, err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(data []byte) (int, error) { return f(data) }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }
