//! Reads what concerns every stack.

use std::collections::BTreeMap;
use std::net::IpAddr;

use aws_sdk_ec2::types::{Filter, NetworkInterface, RouteTable, Tag};
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use ipnet::IpNet;
use narthex_compile::spec::Pairs;

use super::{Aws, Failure, responses, text};
use crate::options::Options;
use crate::resources::{Account, Interface, SecurityGroup, Subnet, TargetGroup, Vpc};

const EC2_PAGE: i32 = 1000;

impl Aws {
    /// Finds the VPC by the flags, or else by an instance that is one of the cluster's nodes.
    pub(crate) async fn find_vpc(
        &self,
        options: &Options,
        instance: Option<String>,
    ) -> Result<(), Failure> {
        let ids = match (&options.aws_vpc_id, &options.aws_vpc_tags[..], instance) {
            (Some(id), ..) => vec![id.clone()],
            (_, tags @ [_, ..], _) => {
                let filters =
                    tags.iter().map(|(key, value)| filter(&format!("tag:{key}"), value)).collect();
                let all =
                    self.ec2.describe_vpcs().set_filters(Some(filters)).into_paginator().items();
                all.send().try_collect().await?.iter().map(|vpc| text(vpc.vpc_id())).collect()
            }
            (.., Some(instance)) => {
                let all =
                    self.network_interfaces(filter("attachment.instance-id", &instance)).await?;
                all.iter().filter(|it| is_primary(it)).map(|it| text(it.vpc_id())).collect()
            }
            _ => Vec::new(),
        };
        let [id] = &ids[..] else {
            let problem =
                format!("found {} VPCs by the flags or the nodes. Pass --aws-vpc-id", ids.len());
            return Err(Failure::other(problem));
        };
        self.vpc.get_or_init(|| id.clone());
        Ok(())
    }

    pub(crate) async fn account(&self) -> Result<Account, Failure> {
        let found = self
            .elb
            .describe_load_balancers()
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await?;
        let mut balancers = Vec::from_iter(found.iter().map(responses::balancer));
        let mut target_groups = self.target_groups().await?;
        let near = balancers.iter_mut().filter(|balancer| balancer.vpc == self.vpc());
        let near_groups = target_groups.iter_mut().filter(|group| group.vpc == self.vpc());
        let slots = near
            .map(|it| (&it.id, &mut it.tags))
            .chain(near_groups.map(|it| (&it.id, &mut it.tags)));
        self.recall_tags(slots.collect()).await?;
        Ok(Account {
            vpc: self.own_vpc().await?,
            balancers,
            target_groups,
            security_groups: self.security_groups().await?,
            subnets: self.subnets().await?,
            // The AWS Load Balancer Controller's policy does not allow this call.
            quotas: self.quotas().await.unwrap_or_else(|failure| {
                tracing::warn!("quotas go unchecked, as they cannot be read: {failure}");
                BTreeMap::new()
            }),
        })
    }

    pub(crate) async fn own_vpc(&self) -> Result<Vpc, Failure> {
        let answer = self.ec2.describe_vpcs().vpc_ids(self.vpc()).send().await?;
        let blocks = answer.vpcs().iter().flat_map(|vpc| vpc.cidr_block_association_set());
        let blocks = blocks.filter(|block| {
            block.cidr_block_state().is_none_or(|it| text(it.state()) == "associated")
        });
        let ipv6 = answer.vpcs().iter().flat_map(|vpc| vpc.ipv6_cidr_block_association_set());
        let ipv6 = ipv6.filter(|block| {
            block.ipv6_cidr_block_state().is_none_or(|it| text(it.state()) == "associated")
        });
        let ranges = blocks.map(|it| it.cidr_block()).chain(ipv6.map(|it| it.ipv6_cidr_block()));
        let ranges = ranges.filter_map(|range| range?.parse().ok()).collect();
        Ok(Vpc { id: self.vpc().into(), ranges })
    }

    /// Lists the groups without their tags and attributes.
    pub(crate) async fn target_groups(&self) -> Result<Vec<TargetGroup>, Failure> {
        let all =
            self.elb.describe_target_groups().into_paginator().items().send().try_collect().await?;
        Ok(all.iter().map(responses::target_group).collect())
    }

    /// The same for one group, by its ARN or its name.
    pub(crate) async fn target_group(&self, key: &str) -> Result<Option<TargetGroup>, Failure> {
        let request = self.elb.describe_target_groups();
        let request = if key.starts_with("arn:") {
            request.target_group_arns(key)
        } else {
            request.names(key)
        };
        match request.send().await.map_err(Failure::from) {
            Err(failure) if failure.is_early() || failure.is_rejection() => Ok(None),
            answer => Ok(answer?.target_groups().first().map(responses::target_group)),
        }
    }

    pub(crate) async fn security_groups(&self) -> Result<Vec<SecurityGroup>, Failure> {
        let pages = self
            .ec2
            .describe_security_groups()
            .filters(self.in_vpc())
            .into_paginator()
            .page_size(EC2_PAGE);
        let all = pages.items().send().try_collect().await?;
        Ok(all.iter().map(security_group).collect())
    }

    /// Lists all of them, as no filter finds an address within a delegated prefix.
    pub(crate) async fn interfaces(&self) -> Result<Vec<Interface>, Failure> {
        let interface = |found: &NetworkInterface| {
            let ipv4 = found.private_ip_addresses().iter().map(|it| it.private_ip_address());
            let ipv6 = found.ipv6_addresses().iter().map(|it| it.ipv6_address());
            let single = ipv4.chain(ipv6).filter_map(|it| it?.parse::<IpAddr>().ok());
            let ipv4 = found.ipv4_prefixes().iter().map(|it| it.ipv4_prefix());
            let ipv6 = found.ipv6_prefixes().iter().map(|it| it.ipv6_prefix());
            let prefixes = ipv4.chain(ipv6).filter_map(|it| it?.parse().ok());
            Interface {
                primary_of: match found.attachment() {
                    Some(attachment) if is_primary(found) => attachment.instance_id.clone(),
                    _ => None,
                },
                addresses: single.map(IpNet::from).chain(prefixes).collect(),
                security_groups: found
                    .groups()
                    .iter()
                    .map(|group| text(group.group_id()))
                    .collect(),
            }
        };
        Ok(self.network_interfaces(self.in_vpc()).await?.iter().map(interface).collect())
    }

    async fn network_interfaces(&self, filter: Filter) -> Result<Vec<NetworkInterface>, Failure> {
        let pages = self
            .ec2
            .describe_network_interfaces()
            .filters(filter)
            .into_paginator()
            .page_size(EC2_PAGE);
        Ok(pages.items().send().try_collect().await?)
    }

    async fn subnets(&self) -> Result<Vec<Subnet>, Failure> {
        let all = self
            .ec2
            .describe_subnets()
            .filters(self.in_vpc())
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await?;
        let tables = self
            .ec2
            .describe_route_tables()
            .filters(self.in_vpc())
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await;
        // A role whose subnets are all tagged may well lack this right.
        let tables = match tables {
            Err(error) if error.code() == Some("UnauthorizedOperation") => Vec::new(),
            tables => tables?,
        };
        let main = tables
            .iter()
            .find(|table| table.associations().iter().any(|it| it.main() == Some(true)));
        let leads_out = |table: &RouteTable| {
            table.routes().iter().any(|route| text(route.gateway_id()).starts_with("igw-"))
        };
        let subnet = |found: &aws_sdk_ec2::types::Subnet| {
            let own = tables.iter().find(|table| {
                table.associations().iter().any(|it| it.subnet_id == found.subnet_id)
            });
            let ipv6 = found.ipv6_cidr_block_association_set().iter().find(|block| {
                block.ipv6_cidr_block_state().is_none_or(|it| text(it.state()) == "associated")
            });
            Subnet {
                id: text(found.subnet_id()),
                zone: text(found.availability_zone()),
                range: text(found.cidr_block()),
                ipv6_range: ipv6.and_then(|block| block.ipv6_cidr_block.clone()),
                free_addresses: found.available_ip_address_count().unwrap_or_default(),
                is_public: own.or(main).map(leads_out),
                tags: pairs(found.tags()),
            }
        };
        Ok(all.iter().map(subnet).collect())
    }

    async fn quotas(&self) -> Result<BTreeMap<String, usize>, Failure> {
        let all = self
            .elb
            .describe_account_limits()
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await?;
        Ok(all
            .iter()
            .filter_map(|limit| Some((limit.name()?.into(), limit.max()?.parse().ok()?)))
            .collect())
    }

    fn in_vpc(&self) -> Filter {
        filter("vpc-id", self.vpc())
    }
}

pub(super) fn security_group(found: &aws_sdk_ec2::types::SecurityGroup) -> SecurityGroup {
    SecurityGroup {
        id: text(found.group_id()),
        name: text(found.group_name()),
        description: text(found.description()),
        permissions: found.ip_permissions().iter().flat_map(responses::permissions).collect(),
        tags: pairs(found.tags()),
    }
}

fn is_primary(interface: &NetworkInterface) -> bool {
    interface.attachment().is_some_and(|attachment| attachment.device_index() == Some(0))
}

fn filter(name: &str, value: &str) -> Filter {
    Filter::builder().name(name).values(value).build()
}

fn pairs(tags: &[Tag]) -> Pairs {
    tags.iter().map(|tag| (text(tag.key()), text(tag.value()))).collect()
}
