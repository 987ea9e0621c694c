//! How near to the user an IP address lies.

use std::net::{IpAddr, Ipv4Addr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nearness {
    Public,
    /// An intranet's.
    Private,
    /// This machine, its link or its cloud's metadata service, which trust whoever reaches them.
    Local,
}

impl Nearness {
    pub fn of(address: IpAddr) -> Self {
        let address = match address.to_canonical() {
            IpAddr::V4(address) => return Self::of_v4(address),
            IpAddr::V6(address) => address,
        };
        match address.segments() {
            // These two carry an IPv4 address inside.
            [0x64, 0xff9b, .., high, low] | [0x2002, high, low, ..] => {
                Self::of_v4((u32::from(high) << 16 | u32::from(low)).into())
            }
            [0xfd00, 0xec2, ..] => Self::Local,
            [0x2000..0x4000, ..] => Self::Public,
            [0xfc00..0xfe00, ..] => Self::Private,
            _ => Self::Local,
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            [0 | 127 | 224.., ..] | [169, 254, ..] | [192, 0, 0, _] | [100, 100, 100, 200] => Self::Local,
            [100, 64..=127, ..] | [198, 18 | 19, ..] => Self::Private,
            _ if address.is_private() => Self::Private,
            _ => Self::Public,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_judged_the_same_in_any_wrapping() {
        let local = "127.0.0.9 0.0.0.0 169.254.0.7 224.0.0.1 255.255.255.255 :: ::1 fe80::1 ff02::1 ::ffff:127.0.0.1 \
            64:ff9b::7f00:1 2002:a9fe:1:: ::127.0.0.1";
        let private = "10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1 64:ff9b::a00:1";
        let public = "192.0.2.1 172.32.0.1 2001:db8::1 64:ff9b::c000:201";
        for (addresses, wanted) in [(local, Nearness::Local), (private, Nearness::Private), (public, Nearness::Public)]
        {
            for address in addresses.split_whitespace() {
                assert_eq!(Nearness::of(address.parse().unwrap()), wanted, "{address}");
            }
        }
    }
}
