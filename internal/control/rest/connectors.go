package rest

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/internal/control/cluster"
)

const sinkType = "sink"

type connectorInfo struct {
	Name   string            `json:"name"`
	Config map[string]string `json:"config"`
	Tasks  []taskID          `json:"tasks"`
	Type   string            `json:"type"`
}

type taskID struct {
	Connector string `json:"connector"`
	Task      int    `json:"task"`
}

// shown is the one way from a config to an answer.
func (a *api) shown(config map[string]string) map[string]string {
	if a.config.showSecrets {
		return maps.Clone(config)
	}
	return a.masker.Hide(config)
}

func (a *api) infoOf(c cluster.Connector) connectorInfo {
	info := connectorInfo{Name: c.Name, Config: a.shown(c.Config), Tasks: []taskID{}, Type: sinkType}
	for _, task := range c.Tasks {
		info.Tasks = append(info.Tasks, taskID{c.Name, task.ID})
	}
	return info
}

func (a *api) connector(r *http.Request) (cluster.Connector, error) {
	return a.Node.Connector(r.PathValue("name"))
}

func (a *api) listConnectors(r *http.Request) (int, any, error) {
	names, expand := a.Node.Names(), r.URL.Query()["expand"]
	if len(expand) == 0 {
		return http.StatusOK, names, nil
	}
	var lags map[string]int64
	if slices.Contains(expand, "status") {
		lags = a.Node.Lags(r.Context(), names...)
	}
	expanded := make(map[string]map[string]any, len(names))
	for _, name := range names {
		c, err := a.Node.Connector(name)
		if err != nil {
			continue // deleted meanwhile
		}
		expanded[name] = map[string]any{}
		if slices.Contains(expand, "status") {
			expanded[name]["status"] = a.statusOf(c, lags)
		}
		if slices.Contains(expand, "info") {
			expanded[name]["info"] = a.infoOf(c)
		}
	}
	return http.StatusOK, expanded, nil
}

func (a *api) create(r *http.Request) (int, any, error) {
	var request struct {
		Name         string     `json:"name"`
		Config       properties `json:"config"`
		InitialState string     `json:"initial_state"`
	}
	if err := readJSON(r, &request); err != nil {
		return 0, nil, err
	}
	initial := cluster.Target(strings.ToUpper(request.InitialState))
	if !slices.Contains([]cluster.Target{"", cluster.Run, cluster.Pause, cluster.Stop}, initial) {
		return 0, nil, errorf(http.StatusBadRequest, "initial_state: %.80q is not one of RUNNING, PAUSED, STOPPED", request.InitialState)
	}
	if request.Config == nil {
		return 0, nil, errorf(http.StatusBadRequest, `the body must be {"name": ..., "config": {...}}; a flat config goes to PUT /connectors/{name}/config`)
	}
	config, err := request.Config.named(strings.TrimSpace(request.Name))
	if err == nil {
		_, err = a.masker.Restore(config, nil)
	}
	if err == nil {
		err = a.Node.Create(r.Context(), config, initial)
	}
	return http.StatusCreated, a.newInfo(config), err
}

// newInfo lists no tasks, since Connect has not made them when it answers.
func (a *api) newInfo(config map[string]string) connectorInfo {
	return a.infoOf(cluster.Connector{Name: config["name"], Config: config})
}

func (a *api) changedInfo(config map[string]string) connectorInfo {
	c, _ := a.Node.Connector(config["name"]) // another request may have changed or deleted it since
	c.Name, c.Config = config["name"], config
	return a.infoOf(c)
}

func (a *api) getInfo(r *http.Request) (int, any, error) {
	c, err := a.connector(r)
	return http.StatusOK, a.infoOf(c), err
}

func (a *api) getConfig(r *http.Request) (int, any, error) {
	c, err := a.connector(r)
	return http.StatusOK, a.shown(c.Config), err
}

func (a *api) putConfig(r *http.Request) (int, any, error) {
	var sent properties
	if err := readJSON(r, &sent); err != nil {
		return 0, nil, err
	}
	config, err := sent.named(r.PathValue("name"))
	if err != nil {
		return 0, nil, err
	}
	config, created, err := a.Node.Put(r.Context(), config["name"], func(stored map[string]string) (map[string]string, error) {
		return a.masker.Restore(config, stored)
	})
	if created {
		return http.StatusCreated, a.newInfo(config), err
	}
	return http.StatusOK, a.changedInfo(config), err
}

func (a *api) patchConfig(r *http.Request) (int, any, error) {
	var patch properties
	if err := readJSON(r, &patch); err != nil {
		return 0, nil, err
	}
	name := r.PathValue("name")
	config, _, err := a.Node.Put(r.Context(), name, func(stored map[string]string) (map[string]string, error) {
		if stored == nil {
			return nil, fmt.Errorf("connector %s %w", name, cluster.ErrNotFound)
		}
		// The patch applies to what the client may see, so it can't move a secret that it leaves out.
		return a.masker.Restore(patch.appliedTo(a.shown(stored)), stored)
	})
	return http.StatusOK, a.changedInfo(config), err
}

func (a *api) delete(r *http.Request) (int, any, error) {
	return http.StatusNoContent, nil, a.Node.Delete(r.Context(), r.PathValue("name"))
}

func (a *api) pause(r *http.Request) (int, any, error) {
	return http.StatusAccepted, nil, a.Node.SetTarget(r.Context(), r.PathValue("name"), cluster.Pause)
}

func (a *api) resume(r *http.Request) (int, any, error) {
	return http.StatusAccepted, nil, a.Node.SetTarget(r.Context(), r.PathValue("name"), cluster.Run)
}

func (a *api) stop(r *http.Request) (int, any, error) {
	return http.StatusNoContent, nil, a.Node.SetTarget(r.Context(), r.PathValue("name"), cluster.Stop)
}

func (a *api) listTasks(r *http.Request) (int, any, error) {
	type taskInfo struct {
		ID     taskID            `json:"id"`
		Config map[string]string `json:"config"`
	}
	c, err := a.connector(r)
	if err != nil {
		return 0, nil, err
	}
	info, tasks := a.infoOf(c), []taskInfo{}
	config := info.Config
	config["task.class"] = config["connector.class"] // one class does both jobs here
	for _, id := range info.Tasks {
		tasks = append(tasks, taskInfo{id, config})
	}
	return http.StatusOK, tasks, nil
}

func (a *api) activeTopics(r *http.Request) (int, any, error) {
	name := r.PathValue("name")
	return http.StatusOK, map[string]map[string][]string{name: {"topics": a.Node.ActiveTopics(name)}}, nil
}

func (a *api) resetActiveTopics(r *http.Request) (int, any, error) {
	return http.StatusAccepted, nil, a.Node.ResetActiveTopics(r.Context(), r.PathValue("name"))
}
