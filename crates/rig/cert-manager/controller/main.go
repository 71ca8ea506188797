// Runs those controllers of cert-manager that take an Ingress to a certificate by HTTP-01.
// cert-manager's own command is a module that it does not publish.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"time"

	"github.com/cert-manager/cert-manager/pkg/controller"
	"k8s.io/apimachinery/pkg/api/resource"

	// Each of these registers itself.
	_ "github.com/cert-manager/cert-manager/pkg/controller/acmechallenges"
	_ "github.com/cert-manager/cert-manager/pkg/controller/acmeorders"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificate-shim/ingresses"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/acme"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/approver"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/issuing"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/keymanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/readiness"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/requestmanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/trigger"
	_ "github.com/cert-manager/cert-manager/pkg/controller/issuers"
	_ "github.com/cert-manager/cert-manager/pkg/issuer/acme"
)

func main() {
	solverImage := flag.String("solver-image", "", "the image that has acmesolver")
	flag.Parse()

	ctx := context.Background()
	factory, err := controller.NewContextFactory(ctx, options(*solverImage))
	if err != nil {
		log.Fatal(err)
	}
	for name, build := range controller.Known() {
		built, err := build(factory)
		if err != nil {
			log.Fatalf("%s: %v", name, err)
		}
		go func() {
			log.Fatalf("%s has stopped: %v", name, built.Run(1, ctx))
		}()
	}

	shared, err := factory.Build()
	if err != nil {
		log.Fatal(err)
	}
	shared.SharedInformerFactory.Start(ctx.Done())
	shared.KubeSharedInformerFactory.Start(ctx.Done())
	shared.HTTP01ResourceMetadataInformersFactory.Start(ctx.Done())
	select {}
}

func options(solverImage string) controller.ContextOptions {
	return controller.ContextOptions{
		Kubeconfig:       os.Getenv("KUBECONFIG"),
		SchedulerOptions: controller.SchedulerOptions{MaxConcurrentChallenges: 10},
		IngressShimOptions: controller.IngressShimOptions{
			DefaultIssuerKind:  "Issuer",
			DefaultIssuerGroup: "cert-manager.io",
		},
		CertificateOptions: controller.CertificateOptions{
			CertificateRequestMinimumBackoffDuration: time.Hour,
			CertificateRequestMaximumBackoffDuration: time.Hour,
		},
		ACMEOptions: controller.ACMEOptions{
			HTTP01SolverImage:                 solverImage,
			HTTP01SolverResourceRequestCPU:    resource.MustParse("10m"),
			HTTP01SolverResourceRequestMemory: resource.MustParse("64Mi"),
			HTTP01SolverResourceLimitsCPU:     resource.MustParse("500m"),
			HTTP01SolverResourceLimitsMemory:  resource.MustParse("128Mi"),
			// This also is how long it waits between its own checks of HTTP-01.
			DNS01CheckRetryPeriod: time.Second,
		},
	}
}
