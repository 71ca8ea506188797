//! What moto does not do as AWS does. The answers are shaped as in AWS's API reference.

mod settings;

use std::sync::{Arc, Mutex};

use aws_sdk_acm::operation::describe_certificate::DescribeCertificateOutput;
use aws_sdk_acm::operation::list_certificates::ListCertificatesOutput;
use aws_sdk_acm::types::{CertificateDetail, CertificateSummary, KeyAlgorithm};
use aws_smithy_mocks::{MockResponseInterceptor, Rule, RuleMode, create_mock_http_client, mock};
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponentsBuilder;
use narthex_compile::spec::{self, Action, Condition, Pairs, Patterns, Target, Transform};
use tokio::time::Instant;

use super::rate_limit::RateLimited;
use super::*;
use crate::diff::AwsChange;
use crate::resources::{self, TargetHealth};

/// Each request's body, and when it was sent.
#[derive(Clone, Debug, Default)]
struct Wire(Arc<Mutex<Vec<(String, Instant)>>>);

impl HttpConnector for Wire {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let fields = form_urlencoded::parse(request.body().bytes().unwrap());
        let body = Vec::from_iter(fields.map(|(key, value)| format!("{key}={value}"))).join("\n");
        self.0.lock().unwrap().push((body, Instant::now()));
        let components = RuntimeComponentsBuilder::for_tests().build().unwrap();
        create_mock_http_client().http_connector(&Default::default(), &components).call(request)
    }
}

impl Wire {
    fn bodies(&self) -> Vec<String> {
        self.0.lock().unwrap().iter().map(|(body, _)| body.clone()).collect()
    }

    /// From the first request to each.
    fn times(&self) -> Vec<f64> {
        let all = self.0.lock().unwrap();
        all.iter().map(|(_, time)| (*time - all[0].1).as_secs_f64()).collect()
    }
}

/// The SDK's mocks answer. Nothing is sent.
async fn aws(rules: &[&Rule]) -> (Aws, Wire) {
    let shared = aws_config::defaults(BehaviorVersion::latest())
        .credentials_provider(elb::config::Credentials::new(
            "made-up", "made-up", None, None, "test",
        ))
        .region("eu-west-1")
        .endpoint_url("http://127.0.0.1:9")
        .http_client(create_mock_http_client())
        .retry_config(
            RetryConfig::standard().with_max_attempts(4).with_use_static_exponential_base(true),
        );
    let shared = shared.load().await;
    let wire = Wire::default();
    let mocks = || {
        rules
            .iter()
            .fold(MockResponseInterceptor::new().rule_mode(RuleMode::MatchAny), |all, rule| {
                all.with_rule(rule)
            })
    };
    let paced = RateLimited::client(SharedHttpConnector::new(wire.clone()), limits_of(ELB, &[]));
    macro_rules! mocked {
        ($sdk:ident) => {
            $sdk::Client::from_conf(
                $sdk::config::Builder::from(&shared).interceptor(mocks()).build(),
            )
        };
    }
    let aws = Aws {
        elb: elb::Client::from_conf(
            elb::config::Builder::from(&shared).http_client(paced).interceptor(mocks()).build(),
        ),
        ec2: mocked!(ec2),
        acm: mocked!(acm),
        waf: mocked!(waf),
        classic_waf: mocked!(classic_waf),
        shield: mocked!(shield),
        route53: mocked!(route53),
        vpc: Id::from("vpc-1").into(),
        tags: TagCache::default(),
        certificate_tags: CertificateTags::default(),
    };
    (aws, wire)
}

fn answer(action: &str, result: &str) -> Option<String> {
    Some(format!("<{action}Response><{action}Result>{result}</{action}Result></{action}Response>"))
}

fn error(code: &str) -> Option<String> {
    Some(format!(
        "<ErrorResponse><Error><Type>Sender</Type><Code>{code}</Code><Message>no</Message></Error></ErrorResponse>"
    ))
}

fn groups(name: &str, marker: &str) -> Option<String> {
    let group = format!(
        "<TargetGroups><member><TargetGroupName>{name}</TargetGroupName></member></TargetGroups>"
    );
    answer("DescribeTargetGroups", &(group + marker))
}

fn tags() -> Rule {
    use elb::operation::describe_tags::DescribeTagsOutput;
    use elb::types::{Tag, TagDescription};
    mock!(elb::Client::describe_tags).then_compute_output(|input| {
        assert!(input.resource_arns().len() <= 20);
        let tagged =
            TagDescription::builder().tags(Tag::builder().key("team").value("shop").build());
        let all = input.resource_arns().iter().map(|arn| tagged.clone().resource_arn(arn).build());
        DescribeTagsOutput::builder().set_tag_descriptions(Some(all.collect())).build()
    })
}

#[tokio::test(start_paused = true)]
async fn every_page_is_followed_and_one_that_fails_fails_the_list() {
    let first = || {
        mock!(elb::Client::describe_target_groups)
            .sequence()
            .http_status(200, groups("a", "<NextMarker>2</NextMarker>"))
    };
    let (whole, wire) = aws(&[&first().http_status(200, groups("b", "")).build()]).await;
    assert_eq!(
        Vec::from_iter(whole.target_groups().await.unwrap().into_iter().map(|group| group.name)),
        ["a", "b"]
    );
    assert!(wire.bodies()[1].contains("Marker=2"));

    let (cut, _) = aws(&[&first().http_status(403, error("AccessDenied")).build()]).await;
    assert!(cut.target_groups().await.is_err());
}

#[tokio::test(start_paused = true)]
async fn throttled_calls_are_made_again_after_ever_longer_pauses() {
    let throttled = |times| {
        mock!(elb::Client::describe_target_groups)
            .sequence()
            .http_status(400, error("Throttling"))
            .times(times)
    };
    let (client, wire) = aws(&[&throttled(3).http_status(200, groups("a", "")).build()]).await;
    assert_eq!(client.target_groups().await.unwrap().len(), 1);
    let pauses = Vec::from_iter(wire.times().windows(2).map(|pair| pair[1] - pair[0]));
    assert!(pauses.len() == 3 && pauses[0] > 0.0 && pauses[2] > 3.0 * pauses[0], "{pauses:?}");

    let (worn_out, _) = aws(&[&throttled(4).build()]).await;
    assert!(!worn_out.target_groups().await.unwrap_err().is_rejection(), "it is no member's fault");
}

#[tokio::test(start_paused = true)]
async fn calls_stay_within_the_token_buckets() {
    let rule = mock!(elb::Client::set_subnets)
        .sequence()
        .http_status(200, answer("SetSubnets", ""))
        .repeatedly()
        .build();
    let (slow, wire) = aws(&[&rule]).await;
    for _ in 0..12 {
        slow.set_subnets(&resources::Balancer::default(), false).await.unwrap();
    }
    assert_eq!(Vec::from_iter(wire.times()[9..].iter().map(|time| time.round())), [0.0, 5.0, 10.0]);

    let (reads, wire) = aws(&[&mock!(elb::Client::describe_target_groups)
        .sequence()
        .http_status(200, groups("a", ""))
        .repeatedly()
        .build()])
    .await;
    for _ in 0..140 {
        reads.target_groups().await.unwrap();
    }
    assert_eq!([39, 139].map(|at| wire.times()[at].round()), [0.0, 10.0]);
}

#[tokio::test(start_paused = true)]
async fn tags_are_asked_for_twenty_at_a_time_and_remembered() {
    let rule = tags();
    let (aws, _) = aws(&[&rule]).await;
    for _ in 0..2 {
        let mut all = Vec::from_iter((0..41).map(|number| (number.to_string(), Pairs::new())));
        aws.recall_tags(all.iter_mut().map(|(id, tags)| (&*id, tags)).collect()).await.unwrap();
        assert!(all.iter().all(|(_, tags)| tags["team"] == "shop"));
    }
    assert_eq!(rule.num_calls(), 3);
}

#[tokio::test(start_paused = true)]
async fn regular_expressions_and_transforms_are_written_and_read_back_as_they_were() {
    let body = spec::Rule {
        conditions: [Condition::Path(Patterns {
            globs: [].into(),
            regexes: ["^/api/(.*)$".into()].into(),
        })]
        .into(),
        transforms: [Transform {
            is_for_host: false,
            regex: "^/api/(.*)$".into(),
            replacement: "/$1".into(),
        }]
        .into(),
        action: Action::forward([(Target::Arn("tg".into()), 1)].into(), None),
    };
    let listeners = "<Listeners><member><ListenerArn>l</ListenerArn><Port>80</Port><Protocol>HTTP</Protocol></member></Listeners>";
    let rules = "<Rules><member><RuleArn>r</RuleArn><Priority>7</Priority><IsDefault>false</IsDefault>
        <Conditions><member><Field>path-pattern</Field><Values/><RegexValues><member>^/api/(.*)$</member></RegexValues>
          <PathPatternConfig><RegexValues><member>^/api/(.*)$</member></RegexValues></PathPatternConfig></member></Conditions>
        <Transforms><member><Type>url-rewrite</Type><UrlRewriteConfig><Rewrites>
          <member><Regex>^/api/(.*)$</Regex><Replace>/$1</Replace></member></Rewrites></UrlRewriteConfig></member></Transforms>
        <Actions><member><Type>forward</Type><TargetGroupArn>tg</TargetGroupArn><Order>1</Order><ForwardConfig>
          <TargetGroups><member><TargetGroupArn>tg</TargetGroupArn><Weight>1</Weight></member></TargetGroups>
          <TargetGroupStickinessConfig><Enabled>false</Enabled><DurationSeconds>3600</DurationSeconds></TargetGroupStickinessConfig>
        </ForwardConfig></member></Actions></member>
        <member><RuleArn>d</RuleArn><Priority>default</Priority><IsDefault>true</IsDefault></member></Rules>";
    let (aws, wire) = aws(&[
        &mock!(elb::Client::create_rule)
            .sequence()
            .http_status(200, answer("CreateRule", ""))
            .build(),
        &mock!(elb::Client::modify_rule)
            .sequence()
            .http_status(200, answer("ModifyRule", ""))
            .build(),
        &mock!(elb::Client::describe_listeners)
            .sequence()
            .http_status(200, answer("DescribeListeners", listeners))
            .build(),
        &mock!(elb::Client::describe_rules)
            .sequence()
            .http_status(200, answer("DescribeRules", rules))
            .build(),
        &tags(),
    ])
    .await;
    let mut rule = resources::Rule {
        id: "r".into(),
        priority: 7,
        body: body.clone(),
        tags: [("a".into(), "b".into())].into(),
        owner: None,
    };
    aws.write(&AwsChange::CreateRule("l".into(), rule.clone()), &mut CreatedIds::default())
        .await
        .unwrap();
    let found = aws.listeners(&"lb".into(), |_| false).await.unwrap();
    assert_eq!(Vec::from_iter(found[&80].rules.iter().map(|rule| &rule.body)), [&body]);

    rule.body.transforms.clear();
    aws.write(&AwsChange::ModifyRule { rule, had_transforms: true }, &mut CreatedIds::default())
        .await
        .unwrap();
    let bodies = wire.bodies();
    for field in [
        "Conditions.member.1.PathPatternConfig.RegexValues.member.1=^/api/(.*)$",
        "Transforms.member.1.Type=url-rewrite",
        "Transforms.member.1.UrlRewriteConfig.Rewrites.member.1.Replace=/$1",
    ] {
        assert!(bodies[0].lines().any(|line| line == field), "{}", bodies[0]);
    }
    assert!(
        !bodies[0].contains("Config.Values")
            && bodies.last().unwrap().contains("ResetTransforms=true")
    );
}

#[tokio::test(start_paused = true)]
async fn health_is_read_for_each_port_and_a_group_that_is_gone_has_no_target() {
    let member = |port, health| {
        format!(
            "<member><Target><Id>10.0.0.1</Id><Port>{port}</Port></Target><TargetHealth>{health}</TargetHealth></member>"
        )
    };
    let initial = member(
        80,
        "<State>initial</State><Reason>Elb.InitialHealthChecking</Reason><Description>wait</Description>",
    );
    let all = format!(
        "<TargetHealthDescriptions>{initial}{}</TargetHealthDescriptions>",
        member(81, "<State>unhealthy.draining</State>")
    );
    let rule = mock!(elb::Client::describe_target_health)
        .sequence()
        .http_status(200, answer("DescribeTargetHealth", &all));
    let (aws, _) = aws(&[&rule.http_status(400, error("TargetGroupNotFound")).build()]).await;
    let found = Vec::from_iter(aws.targets(&"tg".into()).await.unwrap().into_values());
    assert_eq!(
        found[0],
        TargetHealth {
            state: "initial".into(),
            reason: "Elb.InitialHealthChecking".into(),
            description: "wait".into()
        }
    );
    assert!(found[1].is_draining() && aws.targets(&"tg".into()).await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn certificates_of_every_key_are_listed_with_all_their_names() {
    let page = |arn: &str, is_cut| {
        let summary = CertificateSummary::builder()
            .certificate_arn(arn)
            .subject_alternative_name_summaries("first");
        ListCertificatesOutput::builder().certificate_summary_list(
            summary.has_additional_subject_alternative_names(is_cut).build(),
        )
    };
    let list = mock!(acm::Client::list_certificates)
        .match_requests(|input| {
            input.includes().is_some_and(|it| it.key_types().contains(&KeyAlgorithm::EcPrime256v1))
        })
        .then_compute_output(move |input| {
            input.next_token().map_or(page("a", false).next_token("2"), |_| page("b", true)).build()
        });
    let detail = CertificateDetail::builder()
        .subject_alternative_names("first")
        .subject_alternative_names("last")
        .build();
    let describe = mock!(acm::Client::describe_certificate).then_output(move || {
        DescribeCertificateOutput::builder().certificate(detail.clone()).build()
    });
    let (aws, _) = aws(&[&list, &describe]).await;
    let options = Options::read(["narthex-aws", "--cluster-name=shop"]).unwrap();
    assert_eq!(
        Vec::from_iter(
            aws.certificates(&options).await.unwrap().iter().map(|it| it.names.join(" "))
        ),
        ["first", "first last"]
    );
}
