package rig

import (
	"os"
	"os/exec"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

const (
	className    = "narthex"
	ownNamespace = "narthex"
	ownPod       = "narthex"
)

// startNarthex runs the binary on the node itself. Its Pod is only an object, which stays Pending.
func startNarthex(c *cluster, moreFlags []string) {
	check(c.Create(ctx, &gatewayv1.GatewayClass{ObjectMeta: metav1.ObjectMeta{Name: className},
		Spec: gatewayv1.GatewayClassSpec{ControllerName: "narthex.io/gateway"}}))
	check(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ownNamespace}}))
	check(c.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: ownNamespace, Name: ownPod, Labels: map[string]string{"app": "narthex"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "controller", Image: "none"}}}}))

	flags := []string{"--kubeconfig=" + path("kubeconfig"), "--publish-status-address=" + nodeIP,
		"--gateway-address-pool=" + gatewayPool}
	command := exec.Command(binary, append(flags, moreFlags...)...)
	command.Env = append(os.Environ(), "POD_NAME="+ownPod, "POD_NAMESPACE="+ownNamespace)
	spawn("narthex", command)
}

func narthexVersion() string {
	output, err := exec.Command(binary, "--version").Output()
	check(err)
	return strings.TrimSpace(strings.TrimPrefix(string(output), "narthex"))
}
