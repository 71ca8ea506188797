package rig

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/conformance"
	"sigs.k8s.io/gateway-api/conformance/tests"
	"sigs.k8s.io/gateway-api/conformance/utils/config"
	"sigs.k8s.io/gateway-api/conformance/utils/kubernetes"
	"sigs.k8s.io/gateway-api/conformance/utils/suite"
	"sigs.k8s.io/gateway-api/pkg/features"
	"sigs.k8s.io/yaml"
)

var (
	channel         = flag.String("channel", "experimental", "Which CRDs to install: standard or experimental")
	controllerFlags = flag.String("controller-flags", "", "More flags for narthex, separated by spaces")
	list            = flag.Bool("list", false, "Print each test with the features that it needs, and run nothing")
	patience        = flag.Duration("patience", 30*time.Second, "The longest that a test waits for anything. 5m leaves the official limits")

	meshFeatures = features.SetsToNamesSet(features.MeshCoreFeatures, features.MeshExtendedFeatures)

	named    testNames
	selected []suite.ConformanceTest
	lab      *cluster
)

// testNames replaces the suite's -run-test, which takes only one name.
type testNames []string

func (n *testNames) String() string { return strings.Join(*n, ",") }

func (n *testNames) Set(names string) error {
	*n = append(*n, strings.Split(names, ",")...)
	return nil
}

func TestMain(m *testing.M) {
	if os.Getenv(dnsRole) != "" {
		serveDNS()
	}
	parseFlags()
	selectTests()
	if *list {
		for _, test := range selected {
			fmt.Println(test.ShortName, test.Features)
		}
		return
	}
	if folder == "" || os.Getpid() != 1 {
		fmt.Fprintln(os.Stderr, "This changes the network that it runs in. Start it with scripts/conformance.")
		os.Exit(2)
	}
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	go func() { abort("%v", <-interrupts) }()

	log, err := os.Create(path("suite.log"))
	check(err)
	os.Stdout = log
	klog.LogToStderr(false)
	klog.SetOutput(log)
	fmt.Fprintln(terminal, "Logs:", folder)

	lab = startCluster(*channel)
	startNode(lab)
	startNarthex(lab, strings.Fields(*controllerFlags))
	if m.Run() != 0 && len(results.failed) == 0 {
		abort("the suite failed outside its tests")
	}
	finish("")
}

func parseFlags() {
	// Defaults that the command line can override. Many tests wait for every Gateway of their namespace,
	// so when they run side by side, one failure brings others down.
	check(flag.Set("disable-parallel-tests", "true"))
	check(flag.Set("conformance-profiles", "GATEWAY-HTTP,GATEWAY-GRPC,GATEWAY-TLS,GATEWAY-TCP,GATEWAY-UDP"))
	check(flag.Set("test.parallel", "32")) // The cases within a test, which mostly wait.
	check(flag.Set("test.v", "true"))
	// A report must have all of these. The last two are files of the repository that holds it.
	check(flag.Set("organization", "narthex"))
	check(flag.Set("project", "narthex"))
	check(flag.Set("url", "README.md"))
	check(flag.Set("contact", "CONTRIBUTING.md"))
	flag.Lookup("run-test").Value = &named
	for flag.Parse(); flag.NArg() > 0; _ = flag.CommandLine.Parse(flag.Args()[1:]) {
		_ = named.Set(flag.Arg(0))
	}
}

func selectTests() {
	unknown := sets.New(named...)
	for _, test := range tests.ConformanceTests {
		if !meshFeatures.HasAny(test.Features...) && (named == nil || unknown.Has(test.ShortName)) {
			selected = append(selected, test)
			unknown.Delete(test.ShortName)
		}
	}
	if unknown.Len() > 0 {
		fmt.Fprintf(os.Stderr, "There is no test %q. `scripts/conformance -list` names them all.\n", sets.List(unknown))
		os.Exit(2)
	}
	results.wanted = len(selected)
}

func TestConformance(t *testing.T) {
	options := conformance.DefaultOptions(t)
	options.GatewayClassName = className
	options.CleanupBaseResources = false // The whole cluster goes.
	options.Hook = record
	options.UsableNetworkAddresses = addresses(usableAddress)
	options.UnusableNetworkAddresses = addresses(unusableAddress)
	options.Implementation.Version = cmp.Or(options.Implementation.Version, narthexVersion())
	// A test that is asked for by name runs whether or not its features are claimed.
	if options.EnableAllSupportedFeatures || named != nil {
		options.EnableAllSupportedFeatures = true
		options.ExemptFeatures = append(options.ExemptFeatures, meshFeatures.UnsortedList()...)
	}

	lab.saveOnFailure(t, "end")
	// The class's features can be read only once it has a status.
	kubernetes.GWCMustHaveAcceptedConditionTrue(t, options.Client, capped(options.TimeoutConfig), className)
	official, err := suite.NewConformanceTestSuite(options)
	require.NoError(t, err)
	official.Setup(t, selected)
	official.TimeoutConfig = capped(official.TimeoutConfig)

	// A report on a few tests would claim success for whole profiles.
	if named == nil {
		t.Cleanup(func() {
			report, err := official.Report()
			require.NoError(t, err)
			results.report, err = yaml.Marshal(report)
			require.NoError(t, err)
			write("report.yaml", string(results.report))
			if options.ReportOutputPath != "" {
				require.NoError(t, os.WriteFile(options.ReportOutputPath, results.report, 0o644))
			}
		})
	}
	wrapped := slices.Clone(selected)
	for i, test := range selected {
		wrapped[i].Test = func(t *testing.T, s *suite.ConformanceTestSuite) {
			lab.saveOnFailure(t, test.ShortName)
			test.Test(t, s)
		}
	}
	require.NoError(t, official.Run(t, wrapped))
}

func addresses(value string) []gatewayv1.GatewaySpecAddress {
	return []gatewayv1.GatewaySpecAddress{{Type: new(gatewayv1.IPAddressType), Value: value}}
}

// capped shortens the official limits, which allow minutes for a cloud's load balancer.
func capped(limits config.TimeoutConfig) config.TimeoutConfig {
	for _, field := range reflect.ValueOf(&limits).Elem().Fields() {
		if limit, ok := field.Addr().Interface().(*time.Duration); ok {
			*limit = min(*limit, *patience)
		}
	}
	return limits
}
