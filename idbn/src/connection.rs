//! One connection, as the 41 features of the KDD data sets.

use crate::nominal::{Flag, Protocol, Service};

/// A struct of numeric features, each named as its column is.
macro_rules! features {
    ($(#[$about:meta])* $group:ident { $($(#[$meaning:meta])* $feature:ident,)+ }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub struct $group {
            $($(#[$meaning])* pub $feature: f32,)+
        }

        impl $group {
            /// How many features there are.
            pub const COUNT: usize = [$(stringify!($feature)),+].len();

            /// The features' names, in NSL-KDD's order.
            pub const NAMES: [&str; Self::COUNT] = [$(stringify!($feature)),+];

            /// The features, in the order of their names.
            pub fn values(&self) -> [f32; Self::COUNT] {
                [$(self.$feature),+]
            }
        }

        impl From<[f32; $group::COUNT]> for $group {
            fn from([$($feature),+]: [f32; $group::COUNT]) -> Self {
                Self { $($feature),+ }
            }
        }
    };
}

/// One connection. No number is negative, and a rate is a share from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Connection {
    /// The transport protocol.
    pub protocol: Protocol,
    /// The service that was asked for.
    pub service: Service,
    /// How it went.
    pub flag: Flag,
    /// What packet headers tell.
    pub traffic: Traffic,
    /// What only the payload tells, so a captured flow has none.
    pub content: Option<Content>,
}

features! {
    /// The 25 numbers that packet headers give: of the connection itself, of those in the last two seconds,
    /// and (`dst_host_*`) of a longer window of connections.
    Traffic {
        /// Seconds from the first packet to the last.
        duration,
        /// Payload bytes from the originator.
        src_bytes,
        /// Payload bytes from the responder.
        dst_bytes,
        /// 1 if both ends have the same address and port.
        land,
        /// Malformed fragments.
        wrong_fragment,
        /// Packets with the urgent flag.
        urgent,
        /// Recent connections to the same host.
        count,
        /// Recent connections to the same service.
        srv_count,
        /// The share of `count` with a SYN error: `S0` to `S3`.
        serror_rate,
        /// The share of `srv_count` with a SYN error.
        srv_serror_rate,
        /// The share of `count` that was refused.
        rerror_rate,
        /// The share of `srv_count` that was refused.
        srv_rerror_rate,
        /// The share of `count` to the same service.
        same_srv_rate,
        /// The share of `count` to different services.
        diff_srv_rate,
        /// The share of `srv_count` to different hosts.
        srv_diff_host_rate,
        /// Connections of the longer window to the same host, up to 255.
        dst_host_count,
        /// Connections of the longer window to the same service, up to 255.
        dst_host_srv_count,
        /// The share of `dst_host_count` to the same service.
        dst_host_same_srv_rate,
        /// The share of `dst_host_count` to different services.
        dst_host_diff_srv_rate,
        /// The share of `dst_host_count` from the same source port.
        dst_host_same_src_port_rate,
        /// The share of `dst_host_srv_count` to different hosts.
        dst_host_srv_diff_host_rate,
        /// The share of `dst_host_count` with a SYN error.
        dst_host_serror_rate,
        /// The share of `dst_host_srv_count` with a SYN error.
        dst_host_srv_serror_rate,
        /// The share of `dst_host_count` that was refused.
        dst_host_rerror_rate,
        /// The share of `dst_host_srv_count` that was refused.
        dst_host_srv_rerror_rate,
    }
}

features! {
    /// The 13 numbers that come from reading a session's plain text.
    Content {
        /// Suspicious acts, such as entering a system folder.
        hot,
        /// Failed logins.
        num_failed_logins,
        /// 1 after a login.
        logged_in,
        /// Signs of a compromise.
        num_compromised,
        /// 1 if a root shell was obtained.
        root_shell,
        /// Above 0 if `su` was tried.
        su_attempted,
        /// Operations as root.
        num_root,
        /// Files created.
        num_file_creations,
        /// Shell prompts.
        num_shells,
        /// Operations on access-control files.
        num_access_files,
        /// Outbound commands in an FTP session.
        num_outbound_cmds,
        /// 1 for a login as root or an administrator.
        is_host_login,
        /// 1 for a login as a guest.
        is_guest_login,
    }
}
