// Package rig runs the Gateway API conformance suite without containers. scripts/conformance starts it.
package rig

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"
)

const (
	nodeIP          = "10.240.0.1"
	gatewayPool     = "10.241.0.0/24"
	usableAddress   = "10.241.0.250" // What GatewayStaticAddresses asks for, and must be given.
	unusableAddress = "10.242.0.1"   // What it asks for, and must be refused.
	serviceRange    = "10.248.0.0/16"
	apiPort         = "16443" // A Gateway of the suite listens on 6443.
)

var (
	ctx    = context.Background()
	binary = os.Getenv("RIG_BINARY")
	crds   = os.Getenv("RIG_CRDS")   // It has a folder for each channel.
	folder = os.Getenv("RIG_FOLDER") // For the logs and the state of this run.
	built  = filepath.Dir(os.Args[0])
)

type cluster struct {
	client.Client
	clientset *kubernetes.Clientset
	// The kinds of Gateway API that are installed.
	kinds []schema.GroupVersionKind
}

// startCluster starts a real control plane, and installs the CRDs of a channel.
func startCluster(channel string) *cluster {
	check(ip(0, "link set lo up", "address add "+nodeIP+"/32 dev lo",
		"route add local "+gatewayPool+" dev lo src "+nodeIP, "route add "+serviceRange+" dev lo src "+nodeIP))
	// The mount is private to the run, so etcd's files go with it.
	check(os.Mkdir(path("state"), 0o700))
	check(syscall.Mount("tmpfs", path("state"), "tmpfs", 0, "mode=700"))

	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	check(err)
	token := rand.Text()
	crtFile, keyFile := write("state/tls.crt", string(certificate)), write("state/tls.key", string(key))
	kubeconfig := write("kubeconfig", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "rig",
		"clusters": [{"name": "rig", "cluster": {"server": "https://localhost:%s", "certificate-authority": %q}}],
		"users": [{"name": "admin", "user": {"token": %q}}],
		"contexts": [{"name": "rig", "context": {"cluster": "rig", "user": "admin"}}]}`, apiPort, crtFile, token))
	check(os.Setenv("KUBECONFIG", kubeconfig))

	spawn("etcd", exec.Command("etcd", "--data-dir="+path("state/etcd"),
		"--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379"))
	spawn("kube-apiserver", exec.Command("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379",
		"--tls-cert-file="+crtFile, "--tls-private-key-file="+keyFile, "--bind-address=127.0.0.1",
		"--secure-port="+apiPort, "--advertise-address="+nodeIP, "--service-cluster-ip-range="+serviceRange,
		"--token-auth-file="+write("state/tokens.csv", token+",admin,admin,system:masters\n"),
		"--service-account-issuer=https://rig", "--service-account-key-file="+keyFile,
		"--service-account-signing-key-file="+keyFile, "--disable-admission-plugins=ServiceAccount",
		"--kubelet-preferred-address-types=InternalIP"))

	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	check(err)
	config.QPS = -1
	check(apiextensionsv1.AddToScheme(scheme.Scheme))
	check(gatewayv1.Install(scheme.Scheme))
	c := &cluster{clientset: kubernetes.NewForConfigOrDie(config)}
	await("kube-apiserver", func() bool {
		return c.clientset.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil
	})
	c.Client, err = client.New(config, client.Options{})
	check(err)
	c.installCRDs(channel)

	spawn("kube-controller-manager", exec.Command("kube-controller-manager", "--kubeconfig="+kubeconfig,
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500",
		"--controllers=deployment,replicaset,endpointslice,namespace,garbagecollector"))
	// The size of the conntrack table applies to the whole host: leave it alone.
	spawn("kube-proxy", exec.Command("kube-proxy", "--kubeconfig="+kubeconfig, "--hostname-override="+nodeName,
		"--proxy-mode=iptables", "--conntrack-max-per-core=0", "--oom-score-adj=0"))
	return c
}

func (c *cluster) installCRDs(channel string) {
	files, _ := filepath.Glob(filepath.Join(crds, channel, "gateway.*.yaml"))
	if len(files) == 0 {
		abort("there is no channel %q", channel)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		check(err)
		var crd apiextensionsv1.CustomResourceDefinition
		if yaml.Unmarshal(text, &crd) != nil || crd.Kind != "CustomResourceDefinition" {
			continue // The admission policy that guards upgrades.
		}
		check(c.Create(ctx, &crd))
		c.kinds = append(c.kinds, schema.GroupVersionKind{
			Group: crd.Spec.Group, Version: crd.Spec.Versions[0].Name, Kind: crd.Spec.Names.Kind})
	}
	for _, kind := range c.kinds {
		await("the CRD of "+kind.Kind, func() bool { _, err := c.list(kind); return err == nil })
	}
}

// spawn starts a program that must last as long as the run.
func spawn(name string, command *exec.Cmd) {
	log, err := os.Create(path(name + ".log"))
	check(err)
	command.Stdout, command.Stderr = log, log
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for the rig alone.
	check(command.Start())
	go func() {
		_ = command.Wait()
		text, _ := os.ReadFile(log.Name())
		abort("%s ended (%v). Its last lines:\n%s", name, command.ProcessState,
			excerpt(strings.Split(strings.TrimSpace(string(text)), "\n"), 12))
	}()
}

// ip runs commands of ip(8) in the network namespace of a process, or in the rig's own for 0.
func ip(pid int, commands ...string) error {
	command := exec.Command("ip", "-batch", "-")
	if pid != 0 {
		command = exec.Command("nsenter", "--net", fmt.Sprint("--target=", pid), "ip", "-batch", "-")
	}
	command.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", commands, err, output)
	}
	return nil
}

func await(what string, done func() bool) {
	for deadline := time.Now().Add(5 * time.Minute); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			abort("gave up waiting for %s", what)
		}
	}
}

func path(name string) string { return filepath.Join(folder, name) }

func write(name, text string) string {
	check(os.MkdirAll(filepath.Dir(path(name)), 0o700))
	check(os.WriteFile(path(name), []byte(text), 0o600))
	return path(name)
}

func check(err error) {
	if err != nil {
		abort("a fault of the rig: %v", err)
	}
}
