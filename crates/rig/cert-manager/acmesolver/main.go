// What the pod runs that cert-manager starts for a challenge.
package main

import (
	"flag"
	"log"

	"github.com/cert-manager/cert-manager/pkg/issuer/acme/http/solver"
	"k8s.io/klog/v2"
)

func main() {
	var server solver.HTTP01Solver
	flag.IntVar(&server.ListenPort, "listen-port", 8089, "the port to listen on")
	flag.StringVar(&server.Domain, "domain", "", "the name to prove")
	flag.StringVar(&server.Token, "token", "", "the challenge's token")
	flag.StringVar(&server.Key, "key", "", "the answer to the challenge")
	flag.Parse()
	log.Fatal(server.Listen(klog.Background()))
}
