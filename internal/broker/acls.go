package broker

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// escapePrincipal spells a principal in the ASCII that kfake's logins are limited
// to. The engine holds ACLs in that spelling, and clients never see it.
func escapePrincipal(name string) string {
	var out strings.Builder
	for _, c := range []byte(name) {
		if c < ' ' || c > '~' || c == '%' {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}

func unescapePrincipal(name string) string {
	plain, _ := url.PathUnescape(name) // the inverse of escapePrincipal
	return cmp.Or(plain, name)
}

// javaHost spells an IP address as Kafka's ACLs do: IPv6 as eight groups. ACL
// hosts are compared as text, so every spelling of an address becomes this one.
func javaHost(host string) string {
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return host
	}
	if ip = ip.Unmap(); ip.Is4() {
		return ip.String()
	}
	b := ip.As16()
	groups := make([]string, 8)
	for i := range groups {
		groups[i] = strconv.FormatUint(uint64(b[2*i])<<8|uint64(b[2*i+1]), 16)
	}
	return strings.Join(groups, ":")
}

func javaAddr(client netip.AddrPort) net.Addr {
	if !client.IsValid() {
		return textAddr("in-process")
	}
	return textAddr(net.JoinHostPort(javaHost(client.Addr().String()), strconv.Itoa(int(client.Port()))))
}

// respell puts an ACL or a filter, whose fields may be nil, in the engine's spelling.
func respell(principal, host *string) {
	if principal != nil {
		*principal = escapePrincipal(*principal)
	}
	if host != nil {
		*host = javaHost(*host)
	}
}

func (s *session) createACLs(req *kmsg.CreateACLsRequest) (kmsg.Response, error) {
	if !s.b.cfg.acls {
		response := req.ResponseKind().(*kmsg.CreateACLsResponse)
		for range req.Creations {
			response.Results = append(response.Results, kmsg.CreateACLsResponseResult{ErrorCode: kerr.SecurityDisabled.Code, ErrorMessage: new(noAuthorizer)})
		}
		return response, nil
	}
	for i := range req.Creations {
		respell(&req.Creations[i].Principal, &req.Creations[i].Host)
	}
	return s.store(req)
}

const noAuthorizer = "No authorizer is configured, so an ACL would have no effect. Set " + keyAuthorizer + "."

func (s *session) describeACLs(req *kmsg.DescribeACLsRequest) (kmsg.Response, error) {
	if !s.b.cfg.acls {
		return &kmsg.DescribeACLsResponse{Version: req.Version, ErrorCode: kerr.SecurityDisabled.Code, ErrorMessage: new(noAuthorizer)}, nil
	}
	respell(req.Principal, req.Host)
	response, err := s.call(req)
	if r, ok := response.(*kmsg.DescribeACLsResponse); ok {
		for _, resource := range r.Resources {
			for i, acl := range resource.ACLs {
				resource.ACLs[i].Principal = unescapePrincipal(acl.Principal)
			}
		}
	}
	return response, err
}

func (s *session) deleteACLs(req *kmsg.DeleteACLsRequest) (kmsg.Response, error) {
	if !s.b.cfg.acls {
		response := req.ResponseKind().(*kmsg.DeleteACLsResponse)
		for range req.Filters {
			response.Results = append(response.Results, kmsg.DeleteACLsResponseResult{ErrorCode: kerr.SecurityDisabled.Code, ErrorMessage: new(noAuthorizer)})
		}
		return response, nil
	}
	for _, filter := range req.Filters {
		respell(filter.Principal, filter.Host)
	}
	response, err := s.store(req)
	if r, ok := response.(*kmsg.DeleteACLsResponse); ok {
		for _, result := range r.Results {
			for i, acl := range result.MatchingACLs {
				result.MatchingACLs[i].Principal = unescapePrincipal(acl.Principal)
			}
		}
	}
	return response, err
}

// maxLoggedDenials bounds what a session remembers having logged.
const maxLoggedDenials = 1000

// logDenials logs each denial in a response, once for each connection. kfake
// reports them to nobody but the client.
func (s *session) logDenials(req kmsg.Request, response kmsg.Response) {
	request := reflect.ValueOf(req).Elem()
	eachDenial(reflect.ValueOf(response).Elem(), func(code int16, at reflect.Value) {
		resource := "Cluster"
		switch code {
		case kerr.TopicAuthorizationFailed.Code:
			name := textField(at, "Topic", "ResourceName")
			if id := at.FieldByName("TopicID"); name == "" && id.IsValid() {
				if info := s.b.engine.TopicIDInfo(id.Interface().([16]byte)); info != nil {
					name = info.Topic
				}
			}
			resource = "Topic:" + name
		case kerr.GroupAuthorizationFailed.Code:
			resource = "Group:" + cmp.Or(textField(request, "Group", "CoordinatorKey"), textField(at, "Group", "Key"))
		case kerr.TransactionalIDAuthorizationFailed.Code:
			resource = "TransactionalId:" + cmp.Or(textField(request, "TransactionalID", "CoordinatorKey"), textField(at, "TransactionalID", "Key"))
		}
		api, resource := kmsg.NameForKey(req.Key()), fmt.Sprintf("%.300s", resource)
		if s.denials == nil || len(s.denials) >= maxLoggedDenials {
			s.denials = map[string]bool{}
		}
		if !s.denials[api+resource] {
			s.denials[api+resource] = true
			s.warn("request denied", "request", api, "resource", resource)
		}
	})
}

// eachDenial visits the authorization errors in a response of any kind, each with
// the struct that names its resource. kmsg calls these fields the same everywhere.
func eachDenial(v reflect.Value, visit func(code int16, at reflect.Value)) {
	var walk func(v, at reflect.Value)
	walk = func(v, at reflect.Value) {
		if field := v.FieldByName("ErrorCode"); field.IsValid() {
			switch code := int16(field.Int()); code {
			case kerr.TopicAuthorizationFailed.Code, kerr.GroupAuthorizationFailed.Code,
				kerr.ClusterAuthorizationFailed.Code, kerr.TransactionalIDAuthorizationFailed.Code:
				visit(code, at)
			}
		}
		for i := range v.NumField() {
			list := v.Field(i)
			if list.Kind() != reflect.Slice || list.Type().Elem().Kind() != reflect.Struct {
				continue
			}
			_, isPartition := list.Type().Elem().FieldByName("Partition")
			for j := range list.Len() {
				if isPartition {
					walk(list.Index(j), at)
				} else {
					walk(list.Index(j), list.Index(j))
				}
			}
		}
	}
	walk(v, v)
}

// textField returns the first of the named string fields that v has a value for.
func textField(v reflect.Value, names ...string) string {
	for _, name := range names {
		if field := reflect.Indirect(v.FieldByName(name)); field.Kind() == reflect.String && field.Len() > 0 {
			return field.String()
		}
	}
	return ""
}
