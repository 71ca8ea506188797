//! The writes that make a load balancer, and that change its addresses or its capacity.

use aws_sdk_elasticloadbalancingv2::types as sdk;

use super::requests::tags;
use super::{Aws, CreatedIds, Failure};
use crate::resources::{Balancer, Id, Placement};

// The requests that create and that move a load balancer have these setters, but no trait.
macro_rules! with_subnets {
    ($request:expr, $balancer:expr) => {
        if $balancer.subnets.values().all(|placement| *placement == Placement::default()) {
            $request.set_subnets(Some($balancer.subnets.keys().cloned().collect()))
        } else {
            $request.set_subnet_mappings(Some($balancer.subnets.iter().map(mapping).collect()))
        }
    };
}

impl Aws {
    pub(super) async fn create_balancer(
        &self,
        balancer: &Balancer,
        created: &mut CreatedIds,
    ) -> Result<(), Failure> {
        let nat_prefixes = if balancer.has_nat_prefixes { Some("on".into()) } else { None };
        let request = with_subnets!(self.elb.create_load_balancer(), balancer)
            .name(&balancer.name)
            .r#type(balancer.kind.as_str().into())
            .scheme(balancer.scheme.as_str().into())
            .ip_address_type(balancer.address_type.as_str().into())
            .set_enable_prefix_for_ipv6_source_nat(nat_prefixes)
            .set_ipam_pools(balancer.ipam_pool.as_ref().map(pools))
            .set_customer_owned_ipv4_pool(balancer.outpost_pool.clone())
            .set_security_groups(created.ids(&balancer.security_groups))
            .set_tags(tags(&balancer.tags));
        let answer = request.send().await?;
        let new = answer.load_balancers().first();
        created.note(&balancer.id, new.and_then(|it| it.load_balancer_arn()))?;
        created.note(&balancer.dns_name, new.and_then(|it| it.dns_name()))
    }

    /// With `sets_nat`, it also says whether there are prefixes for source NAT.
    pub(super) async fn set_subnets(
        &self,
        balancer: &Balancer,
        sets_nat: bool,
    ) -> Result<(), Failure> {
        let mut request =
            with_subnets!(self.elb.set_subnets(), balancer).load_balancer_arn(&balancer.id);
        // AWS takes an NLB's IPv6 addresses only along with that type.
        if balancer.kind == "network" && balancer.is_dualstack() {
            request = request.ip_address_type(balancer.address_type.as_str().into());
        }
        if sets_nat {
            request =
                request.enable_prefix_for_ipv6_source_nat(switch(balancer.has_nat_prefixes).into());
        }
        request.send().await?;
        Ok(())
    }

    pub(super) async fn set_pool(&self, balancer: &Id, pool: Option<&Id>) -> Result<(), Failure> {
        let request = self.elb.modify_ip_pools().load_balancer_arn(balancer);
        let request = match pool {
            Some(pool) => request.ipam_pools(pools(pool)),
            None => request.remove_ipam_pools(sdk::RemoveIpamPoolEnum::Ipv4),
        };
        request.send().await?;
        Ok(())
    }

    pub(super) async fn reserve(&self, balancer: Id, units: i32) -> Result<(), Failure> {
        let request = self.elb.modify_capacity_reservation().load_balancer_arn(balancer);
        let capacity = sdk::MinimumLoadBalancerCapacity::builder().capacity_units(units).build();
        let request = match units {
            0 => request.reset_capacity_reservation(true),
            _ => request.minimum_load_balancer_capacity(capacity),
        };
        request.send().await?;
        Ok(())
    }
}

pub(super) fn switch(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}

fn mapping((subnet, placement): (&Id, &Placement)) -> sdk::SubnetMapping {
    sdk::SubnetMapping::builder()
        .subnet_id(subnet)
        .set_allocation_id(placement.allocation.clone())
        .set_private_ipv4_address(placement.private_address.map(|it| it.to_string()))
        .set_ipv6_address(placement.ipv6_address.map(|it| it.to_string()))
        .set_source_nat_ipv6_prefix(placement.nat_prefix.clone())
        .build()
}

fn pools(id: &Id) -> sdk::IpamPools {
    sdk::IpamPools::builder().ipv4_ipam_pool_id(id).build()
}
