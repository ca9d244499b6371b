//go:build !servers

package sql

var products = []product{sqlite}
