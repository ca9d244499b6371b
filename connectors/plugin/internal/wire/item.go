package wire

import (
	"bytes"

	"github.com/sinkworker/sinkworker/connect"
)

// NewItem converts an item, and borrows nothing from it.
func NewItem(item *connect.Item) *Item {
	return &Item{
		Key: bytes.Clone(item.Key), Where: bytes.Clone(item.Where), Target: []byte(item.Target),
		Record: int32(item.Record), Action: Item_Action(item.Action), Error: NewError(item.Err),
		Parts: Each(item.Parts, func(p connect.Part) *Item_Part {
			return &Item_Part{Name: []byte(p.Name), Content: bytes.Clone(p.Content), Null: p.Content == nil}
		}),
	}
}

// Native converts the item back.
func (item *Item) Native() *connect.Item {
	return &connect.Item{
		Key: item.Key, Where: item.Where, Target: string(item.Target),
		Record: int(item.Record), Action: connect.Action(item.Action), Err: item.Error.Native(),
		Parts: Each(item.Parts, func(p *Item_Part) connect.Part {
			if p.Null {
				return connect.Part{Name: string(p.Name)}
			}
			return connect.Part{Name: string(p.Name), Content: append([]byte{}, p.Content...)}
		}),
	}
}
