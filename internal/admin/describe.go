package admin

import (
	"context"
	"reflect"

	"flowbridge/internal/openapi"
)

// Refusal is the reply to a request that fails before its first event.
type Refusal struct {
	Error string `json:"error"`
}

func (*Service) describeAPI(context.Context, Nothing) (openapi.JSON, error) {
	api := openapi.API{Title: "flowbridge admin API", Version: "1", Prefix: Prefix, Refusal: reflect.TypeFor[Refusal]()}
	for _, r := range Routes {
		api.Operations = append(api.Operations, openapi.Operation{
			Method: r.Method, Path: r.Path, Summary: r.Summary, Request: r.Request, Response: r.Response, Streams: r.Streams,
		})
	}
	return api.Describe(), nil
}
