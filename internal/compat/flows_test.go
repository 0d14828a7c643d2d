package compat

import (
	"os/exec"
	"path/filepath"
	"testing"

	"flowbridge/internal/testbridge"
)

func TestFlowFilesStayValidAndPassTheirTests(t *testing.T) {
	binary, err := testbridge.Binary()
	must(t, err)
	eachRelease(t, func(t *testing.T, release string) {
		for _, command := range []string{"validate", "test"} {
			if output, err := exec.Command(binary, command, filepath.Join(release, "flows")).CombinedOutput(); err != nil {
				t.Errorf("flowbridge %s: %v\n%s", command, err, output)
			}
		}
	})
}
