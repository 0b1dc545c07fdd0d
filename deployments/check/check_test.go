// Package check tests the deployment files that have no offline validator, against
// the types that Kubernetes and Grafana publish. It needs kubectl and promtool.
package check

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

func TestKubernetes(t *testing.T) {
	kustomize := exec.Command("kubectl", "kustomize", "../kubernetes")
	kustomize.Stderr = os.Stderr
	rendered, err := kustomize.Output()
	require.NoError(t, err)
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(apps.AddToScheme, core.AddToScheme, policy.AddToScheme)
	require.NoError(t, groups.AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()

	var programs []string
	for document := range strings.SplitSeq(string(rendered), "\n---\n") {
		object, _, err := decoder.Decode([]byte(document), nil, nil)
		require.NoError(t, err, document)
		if deployment, ok := object.(*apps.Deployment); ok {
			pod := deployment.Spec.Template
			require.Len(t, pod.Spec.Containers, 1, deployment.Name)
			container := pod.Spec.Containers[0]
			programs = append(programs, container.Command[0])
			assert.Subset(t, pod.Labels, deployment.Spec.Selector.MatchLabels, deployment.Name)
			assert.True(t, *pod.Spec.SecurityContext.RunAsNonRoot, deployment.Name)
			assert.NotNil(t, container.LivenessProbe, deployment.Name)
			assert.NotNil(t, container.ReadinessProbe, deployment.Name)
			assert.Positive(t, container.Resources.Limits.Memory().Value(), deployment.Name)
		}
	}
	assert.NotEmpty(t, programs)
	for _, program := range programs {
		assert.DirExists(t, "../../cmd/"+program)
	}
}

func TestDashboard(t *testing.T) {
	text, err := os.ReadFile("../grafana/dashboard.json")
	require.NoError(t, err)
	var board dashboard.Dashboard //nolint:staticcheck // the classic model is the one that every Grafana version imports
	require.NoError(t, json.Unmarshal(text, &board))
	require.NoError(t, board.Validate())

	// promtool parses the queries if they come as recording rules.
	var queries struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal(text, &queries))
	require.NotEmpty(t, queries.Panels)
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for _, panel := range queries.Panels {
		for _, target := range panel.Targets {
			rules += "  - record: panel\n    expr: |\n      " + strings.ReplaceAll(target.Expr, "$__rate_interval", "1m") + "\n"
		}
	}
	path := t.TempDir() + "/rules.yml"
	require.NoError(t, os.WriteFile(path, []byte(rules), 0o600))
	output, err := exec.Command("promtool", "check", "rules", "--lint=none", path).CombinedOutput()
	assert.NoError(t, err, "%s", output)
}
