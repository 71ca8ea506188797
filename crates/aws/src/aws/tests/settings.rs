//! The settings that moto forgets or refuses: what is sent for each, and how it is read back.

use narthex_compile::spec::{Auth, Claim, MutualTls, Protection};

use super::*;
use crate::resources::{Balancer, Listener, Placement, Tls};

/// A rule by which the mocks answer each such call with this result.
macro_rules! answering {
    ($call:ident, $action:literal, $result:expr) => {
        &mock!(elb::Client::$call)
            .sequence()
            .http_status(200, answer($action, $result))
            .repeatedly()
            .build()
    };
}

impl Wire {
    /// The last request has these fields, and none that begins as one with a `!` does.
    #[track_caller]
    fn assert_sent(&self, fields: &[&str]) {
        let body = self.bodies().pop().unwrap();
        for field in fields {
            match field.strip_prefix('!') {
                Some(start) => {
                    assert!(!body.lines().any(|it| it.starts_with(start)), "{field}\n{body}")
                }
                None => assert!(body.lines().any(|line| line == *field), "{field}\n{body}"),
            }
        }
    }
}

impl Aws {
    async fn make(&self, change: AwsChange) {
        self.write(&change, &mut CreatedIds::default()).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn an_nlbs_addresses_are_written_as_they_are_read() {
    let described = "<LoadBalancers><member><LoadBalancerArn>lb</LoadBalancerArn><DNSName>n</DNSName>
        <Type>network</Type><IpAddressType>dualstack</IpAddressType>
        <EnablePrefixForIpv6SourceNat>on</EnablePrefixForIpv6SourceNat>
        <EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic>off</EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic>
        <AvailabilityZones><member><SubnetId>a</SubnetId><LoadBalancerAddresses><member>
          <AllocationId>eip</AllocationId><IPv6Address>2001:db8::9</IPv6Address></member></LoadBalancerAddresses>
          <SourceNatIpv6Prefixes><member>2001:db8::/80</member></SourceNatIpv6Prefixes></member></AvailabilityZones>
        </member></LoadBalancers>";
    let (aws, wire) = aws(&[
        answering!(describe_load_balancers, "DescribeLoadBalancers", described),
        answering!(create_load_balancer, "CreateLoadBalancer", described),
        answering!(set_subnets, "SetSubnets", ""),
        answering!(set_security_groups, "SetSecurityGroups", ""),
    ])
    .await;
    let answer = aws.elb.describe_load_balancers().send().await.unwrap();
    let balancer = responses::balancer(&answer.load_balancers()[0]);
    assert!(balancer.exempts_private_link);
    let fields = [
        "IpAddressType=dualstack",
        "EnablePrefixForIpv6SourceNat=on",
        "SubnetMappings.member.1.AllocationId=eip",
        "SubnetMappings.member.1.IPv6Address=2001:db8::9",
        "SubnetMappings.member.1.SourceNatIpv6Prefix=2001:db8::/80",
        "!Subnets.",
    ];
    aws.make(AwsChange::CreateBalancer(balancer.clone())).await;
    wire.assert_sent(&fields);
    aws.make(AwsChange::SetSubnets { balancer, sets_nat: true }).await;
    wire.assert_sent(&fields);

    let plain =
        Balancer { subnets: [("a".into(), Placement::default())].into(), ..Balancer::default() };
    aws.make(AwsChange::SetSubnets { balancer: plain, sets_nat: false }).await;
    wire.assert_sent(&["Subnets.member.1=a", "!SubnetMappings", "!IpAddressType", "!EnablePrefix"]);
    aws.make(AwsChange::SetSecurityGroups("lb".into(), ["sg".into()].into(), Some(true))).await;
    wire.assert_sent(&["EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic=off"]);
}

#[tokio::test(start_paused = true)]
async fn capacity_and_pools_are_set_and_taken_back() {
    let reserved = "<MinimumLoadBalancerCapacity><CapacityUnits>200</CapacityUnits></MinimumLoadBalancerCapacity>";
    let (aws, wire) = aws(&[
        answering!(describe_capacity_reservation, "DescribeCapacityReservation", reserved),
        answering!(modify_capacity_reservation, "ModifyCapacityReservation", ""),
        answering!(modify_ip_pools, "ModifyIpPools", ""),
    ])
    .await;
    let id = || Id::from("lb");
    assert_eq!(aws.capacity(&id()).await.unwrap(), 200);
    for (change, fields) in [
        (
            AwsChange::Reserve(id(), 300),
            ["MinimumLoadBalancerCapacity.CapacityUnits=300", "!Reset"],
        ),
        (AwsChange::Reserve(id(), 0), ["ResetCapacityReservation=true", "!Minimum"]),
        (AwsChange::SetPool(id(), Some("p".into())), ["IpamPools.Ipv4IpamPoolId=p", "!Remove"]),
        (AwsChange::SetPool(id(), None), ["RemoveIpamPools.member.1=ipv4", "!IpamPools"]),
    ] {
        aws.make(change).await;
        wire.assert_sent(&fields);
    }
}

#[tokio::test(start_paused = true)]
async fn mutual_tls_and_bearer_tokens_are_written_as_they_are_read() {
    let listeners = "<Listeners><member><ListenerArn>l</ListenerArn><Port>443</Port><Protocol>HTTPS</Protocol>
        <MutualAuthentication><Mode>verify</Mode><TrustStoreArn>store</TrustStoreArn>
          <IgnoreClientCertificateExpiry>false</IgnoreClientCertificateExpiry>
          <AdvertiseTrustStoreCaNames>on</AdvertiseTrustStoreCaNames></MutualAuthentication>
        <DefaultActions><member><Type>forward</Type><TargetGroupArn>tg</TargetGroupArn><Order>2</Order></member>
          <member><Type>jwt-validation</Type><Order>1</Order><JwtValidationConfig><JwksEndpoint>keys</JwksEndpoint>
            <Issuer>id</Issuer><AdditionalClaims><member><Format>string-array</Format><Name>scope</Name>
            <Values><member>read</member></Values></member></AdditionalClaims></JwtValidationConfig></member>
        </DefaultActions></member></Listeners>";
    let (aws, wire) = aws(&[
        answering!(describe_listeners, "DescribeListeners", listeners),
        answering!(modify_listener, "ModifyListener", ""),
    ])
    .await;
    let answer = aws.elb.describe_listeners().send().await.unwrap();
    let listener = responses::listener(&answer.listeners()[0]);
    let claim = Claim {
        name: "scope".into(),
        format: "string-array".into(),
        values: ["read".into()].into(),
    };
    let token = Auth::Jwt { keys_url: "keys".into(), issuer: "id".into(), claims: [claim].into() };
    let forward = Action::forward([(Target::Arn("tg".into()), 1)].into(), None);
    assert_eq!(listener.default, Action::Behind(token.into(), forward.into()));

    let tls = listener.tls.clone().unwrap();
    let verify = tls.mutual.clone();
    let quiet = verify.clone().map(|it| MutualTls { advertises_authorities: false, ..it });
    for (mutual, old_mutual, field) in [
        (&verify, &None, "MutualAuthentication.TrustStoreArn=store"),
        (&verify, &quiet, "MutualAuthentication.AdvertiseTrustStoreCaNames=on"),
        (&quiet, &verify, "MutualAuthentication.AdvertiseTrustStoreCaNames=off"),
        (&quiet, &None, "!MutualAuthentication.Advertise"),
        (&None, &verify, "MutualAuthentication.Mode=off"),
        (&verify, &verify, "!MutualAuthentication"),
    ] {
        let tls = Some(Tls { mutual: mutual.clone(), ..tls.clone() });
        let listener = Listener { tls, ..listener.clone() };
        aws.make(AwsChange::ModifyListener { listener, old_mutual: old_mutual.clone() }).await;
        wire.assert_sent(&[
            field,
            "DefaultActions.member.1.JwtValidationConfig.AdditionalClaims.member.1.Values.member.1=read",
            "DefaultActions.member.2.Order=2",
        ]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_trust_store_is_found_by_its_name() {
    let found = "<TrustStores><member><TrustStoreArn>arn</TrustStoreArn></member></TrustStores>";
    let rule = mock!(elb::Client::describe_trust_stores)
        .sequence()
        .http_status(200, answer("DescribeTrustStores", found))
        .http_status(400, error("TrustStoreNotFound"))
        .http_status(403, error("AccessDenied"));
    let (aws, wire) = aws(&[&rule.build()]).await;
    assert_eq!(aws.trust_store("staff").await.unwrap().unwrap(), "arn");
    wire.assert_sent(&["Names.member.1=staff"]);
    assert!(aws.trust_store("staff").await.unwrap().is_none());
    assert!(aws.trust_store("staff").await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_target_for_quic_has_its_server_id() {
    let health = "<TargetHealthDescriptions><member><TargetHealth><State>healthy</State></TargetHealth>
        <Target><Id>2001:0db8:0:0:0:0:0:9</Id><Port>443</Port><QuicServerId>0x00000000000000AB</QuicServerId></Target>
        </member></TargetHealthDescriptions>";
    let (aws, wire) = aws(&[
        answering!(describe_target_health, "DescribeTargetHealth", health),
        answering!(register_targets, "RegisterTargets", ""),
    ])
    .await;
    let targets = aws.targets(&"tg".into()).await.unwrap().into_keys().collect();
    aws.make(AwsChange::Register("tg".into(), targets, false)).await;
    wire.assert_sent(&[
        "Targets.member.1.Id=2001:db8::9",
        "Targets.member.1.QuicServerId=0x00000000000000ab",
    ]);
}

#[tokio::test(start_paused = true)]
async fn waf_classic_is_read_attached_and_detached() {
    let json = |text: &str| Some(text.to_owned());
    let read = mock!(classic_waf::Client::get_web_acl_for_resource)
        .sequence()
        .http_status(200, json(r#"{"WebACLSummary": {"WebACLId": "abc", "Name": "n"}}"#))
        .http_status(200, json("{}"));
    let attach = mock!(classic_waf::Client::associate_web_acl)
        .match_requests(|it| (it.web_acl_id(), it.resource_arn()) == (Some("abc"), Some("lb")))
        .sequence()
        .http_status(400, json(r#"{"__type": "WAFUnavailableEntityException"}"#))
        .http_status(200, json("{}"));
    let detach = mock!(classic_waf::Client::disassociate_web_acl)
        .sequence()
        .http_status(200, json("{}"))
        .build();
    let (aws, _) = aws(&[&read.build(), &attach.build(), &detach]).await;
    let id = Id::from("lb");
    let classic = Protection::WafClassic;
    assert_eq!(aws.attachment(classic, &id).await.unwrap().value.unwrap(), "abc");
    assert_eq!(aws.attachment(classic, &id).await.unwrap().value, None);
    assert!(aws.attach(classic, id.clone(), &"abc".into()).await.unwrap_err().is_early());
    aws.make(AwsChange::Attach(classic, id.clone(), "abc".into())).await;
    aws.make(AwsChange::Detach(classic, id)).await;
    assert_eq!(detach.num_calls(), 1);
}
