package security

import (
	"fmt"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	krb5config "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/disk"
)

// ticketCaches holds one [ticketCache] for each file, so that each is renewed once.
var ticketCaches sync.Map

// ticketCache keeps the ticket in kinit's file alive, by renewing a copy in
// memory for as long as the KDC allows. A new file takes the copy's place.
type ticketCache struct {
	path string

	mu      sync.Mutex
	version string
	cache   *credentials.CCache // with the ticket-granting ticket alone
	renewal *time.Timer
}

func ticketCacheAt(path string) *ticketCache {
	cache, _ := ticketCaches.LoadOrStore(path, &ticketCache{path: path})
	return cache.(*ticketCache)
}

func (c *ticketCache) login(realms *krb5config.Config) (*client.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if version := disk.Version(c.path); version != c.version {
		if connect.Safely(c.load) != nil { // the library panics on a file that is cut short
			return nil, fmt.Errorf("the ticket cache %s is missing, or holds no ticket: run kinit", c.path)
		}
		c.version = version
		c.scheduleRenewal(realms)
	}
	if end := c.cache.Credentials[0].EndTime; time.Now().After(end) {
		return nil, fmt.Errorf("the ticket in %s expired at %s, and cannot be renewed: run kinit", c.path, end.Format(time.RFC3339))
	}
	return client.NewFromCCache(c.cache, realms, client.DisablePAFXFAST(true))
}

func (c *ticketCache) load() error {
	cache, err := credentials.LoadCCache(c.path)
	if err != nil {
		return err
	}
	granting, found := cache.GetEntry(types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+cache.GetClientRealm()))
	if !found {
		return fmt.Errorf("no ticket of %s", cache.GetClientRealm())
	}
	cache.Credentials = []*credentials.Credential{granting}
	c.cache = cache
	return nil
}

// scheduleRenewal waits for half of what is left, so that a renewal that fails has further tries.
func (c *ticketCache) scheduleRenewal(realms *krb5config.Config) {
	if c.renewal != nil {
		c.renewal.Stop()
	}
	ticket := c.cache.Credentials[0]
	if left := time.Until(ticket.EndTime); left > time.Second && ticket.RenewTill.After(ticket.EndTime) {
		c.renewal = time.AfterFunc(left/2, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			_ = c.renew(realms) // a login reports the ticket once it has expired
			c.scheduleRenewal(realms)
		})
	}
}

func (c *ticketCache) renew(realms *krb5config.Config) error {
	held := c.cache.Credentials[0]
	user, err := client.NewFromCCache(c.cache, realms, client.DisablePAFXFAST(true))
	if err != nil {
		return err
	}
	var ticket messages.Ticket
	if err := ticket.Unmarshal(held.Ticket); err != nil {
		return err
	}
	_, reply, err := user.TGSREQGenerateAndExchange(held.Server.PrincipalName, held.Server.Realm, ticket, held.Key, true)
	if err != nil {
		return err
	}
	renewed := *held
	renewed.Key, renewed.EndTime = reply.DecryptedEncPart.Key, reply.DecryptedEncPart.EndTime
	if renewed.Ticket, err = reply.Ticket.Marshal(); err == nil {
		c.cache.Credentials[0] = &renewed
	}
	return err
}
