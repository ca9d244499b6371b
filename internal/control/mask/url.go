package mask

import (
	"regexp"
	"strings"

	"github.com/sinkworker/sinkworker/internal/base/redact"
)

// net/url would refuse JDBC's URLs, placeholders and passwords that nobody escaped.
var (
	nextURL = regexp.MustCompile(`,\s*[a-z][a-z0-9+]*://`)

	password = regexp.MustCompile(`(?s)^(.*?://(?:\$\{[^}]*\}|[^:/?$\[]|\$[^{])*:)(.*)(@[^@]*)$`)
	port     = regexp.MustCompile(`^\d{1,5}(/.*)?\?.*=`) // and then an option with an @ in it
	token    = regexp.MustCompile(`(?i)^(.*?https?://)([^:/?@]+)(@.*)$`)
	option   = regexp.MustCompile(`(?i)([?&;][\w.%-]*(?:pass|pwd|secret|token|credential|auth|jwt|key|sig|signature|\bcode)(?:word|wd|phrase)?\d?=)([^&]*)()`)

	pathSegment = regexp.MustCompile(`/[\w-]{24,}`)
)

func isURL(value string) bool {
	return strings.Contains(value, "://") || strings.HasPrefix(strings.TrimPrefix(value, "jdbc:"), "sqlite:")
}

// hideInURLs hides the logins and the secret options of a URL, or of a list of them.
func hideInURLs(list string) string {
	var shown strings.Builder
	from := 0
	for _, next := range nextURL.FindAllStringIndex(list, -1) {
		shown.WriteString(hideInURL(list[from:next[0]]))
		from = next[0]
	}
	return shown.String() + hideInURL(list[from:])
}

func hideInURL(url string) string {
	url = hideMiddle(token, hideMiddle(option, url))
	if parts := password.FindStringSubmatch(url); parts != nil && !port.MatchString(parts[2]) {
		return parts[1] + hideLiteral(parts[2]) + parts[3]
	}
	return url
}

// hideMiddle hides the second of a pattern's three groups.
func hideMiddle(pattern *regexp.Regexp, url string) string {
	return pattern.ReplaceAllStringFunc(url, func(match string) string {
		parts := pattern.FindStringSubmatch(match)
		return parts[1] + hideLiteral(parts[2]) + parts[3]
	})
}

// hideWebhookTokens hides the long, random part of a path that some services take for a login.
func hideWebhookTokens(url string) string {
	scheme, rest, _ := strings.Cut(url, "://")
	if !strings.HasPrefix(strings.ToLower(scheme), "http") {
		return url
	}
	return scheme + "://" + pathSegment.ReplaceAllStringFunc(rest, func(segment string) string {
		if strings.ContainsAny(segment, "0123456789") || segment != strings.ToLower(segment) {
			return "/" + redact.Hidden
		}
		return segment
	})
}
