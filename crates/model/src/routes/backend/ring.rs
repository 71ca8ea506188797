use std::fmt;

const POINTS_PER_NODE: usize = 160;

/// Maps keys to nodes so that a node's coming or going moves few of them.
///
/// The points are those of lua-resty-balancer. Cookies that ingress-nginx issued depend on that.
#[derive(Default)]
pub(crate) struct Ring {
    /// Hashes, each with its node's index. Sorted.
    points: Vec<(u32, u32)>,
}

impl Ring {
    pub(crate) fn spread(nodes: impl Iterator<Item = String>) -> Self {
        Self::of(nodes.zip(0..).flat_map(|(node, index)| {
            let next = move |previous: &u32| {
                Some(crc32fast::hash(&[node.as_bytes(), &previous.to_le_bytes()].concat()))
            };
            std::iter::successors(Some(0), next)
                .skip(1)
                .take(POINTS_PER_NODE)
                .map(move |hash| (hash, index))
        }))
    }

    /// One point for each node, at which the node's own name finds it.
    pub(crate) fn exact(nodes: impl Iterator<Item = String>) -> Self {
        Self::of(nodes.map(|node| crc32fast::hash(node.as_bytes())).zip(0..))
    }

    fn of(points: impl Iterator<Item = (u32, u32)>) -> Self {
        let mut points: Vec<_> = points.collect();
        points.sort_unstable();
        Self { points }
    }

    /// The node of the first point at or after the key.
    pub(crate) fn find(&self, key: &[u8]) -> Option<usize> {
        let hash = crc32fast::hash(key);
        let at = self.points.partition_point(|&(point, _)| point < hash);
        self.points.get(at).or(self.points.first()).map(|&(_, node)| node as usize)
    }
}

impl fmt::Debug for Ring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ring({})", self.points.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The nodes are those that lua-resty-balancer 0.05 gave for these keys.
    #[test]
    fn keys_land_where_ingress_nginx_put_them() {
        let ring = Ring::spread((1..=5).map(|n| format!("10.0.0.{n}:8080")));
        let node = |n| ring.find(format!("1700000000.{n}.42.{n}").as_bytes()).unwrap() + 1;
        assert_eq!(
            Vec::from_iter((0..16).map(node)),
            [2, 1, 5, 5, 3, 4, 2, 4, 2, 3, 5, 1, 1, 2, 1, 5]
        );
    }
}
