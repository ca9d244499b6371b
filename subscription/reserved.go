package subscription

import "regexp"

// connectStorage matches the usual names of Connect's storage topics. The first holds every connector's passwords.
var connectStorage = regexp.MustCompile(`connect(.*-(configs|offsets|status)|_(configs|offsets|statuses))$`)

// WhyLeftOut returns why patterns leave the topic out, or "" if they may select it.
func (t Topic) WhyLeftOut() string {
	switch {
	case t.Name == "_schemas":
		return "it is the Schema Registry's storage"
	case connectStorage.MatchString(t.Name):
		return "it is named like Kafka Connect's storage topics"
	case t.Internal:
		return "it is internal"
	}
	return ""
}
