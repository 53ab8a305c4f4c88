//! The three features that are names and not numbers.

/// An enum whose variants have the names that NSL-KDD gives them.
macro_rules! nominal {
    ($(#[$about:meta])* $kind:ident { $($(#[$mark:meta])* $variant:ident = $name:literal),+ $(,)? }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $kind {
            $($(#[$mark])* #[doc = concat!("`", $name, "`")] #[serde(rename = $name)] $variant),+
        }

        impl $kind {
            /// Every value; `value as usize` is its place here.
            pub const ALL: [Self; [$($name),+].len()] = [$(Self::$variant),+];

            /// Its name in a table.
            pub fn name(self) -> &'static str {
                [$($name),+][self as usize]
            }

            /// The value with this name, in any letter case.
            pub fn named(name: &str) -> Option<Self> {
                Self::ALL.into_iter().find(|value| value.name().eq_ignore_ascii_case(name))
            }
        }

        impl std::fmt::Display for $kind {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}
pub(crate) use nominal;

nominal! {
    /// The transport protocol.
    Protocol { #[default] Tcp = "tcp", Udp = "udp", Icmp = "icmp" }
}

nominal! {
    /// How the connection went, in Zeek's terms: `SF` is opened and closed normally, `S0` unanswered,
    /// `REJ` refused, and `S1` still open.
    Flag {
        Oth = "OTH", Rej = "REJ", Rsto = "RSTO", Rstos0 = "RSTOS0", Rstr = "RSTR", S0 = "S0", S1 = "S1",
        S2 = "S2", S3 = "S3", #[default] Sf = "SF", Sh = "SH",
    }
}

nominal! {
    /// The service on the destination port, or the kind of ICMP message.
    Service {
        Aol = "aol", Auth = "auth", Bgp = "bgp", Courier = "courier", CsnetNs = "csnet_ns", Ctf = "ctf",
        Daytime = "daytime", Discard = "discard", Domain = "domain", DomainU = "domain_u", Echo = "echo",
        EcoI = "eco_i", EcrI = "ecr_i", Efs = "efs", Exec = "exec", Finger = "finger", Ftp = "ftp",
        FtpData = "ftp_data", Gopher = "gopher", Harvest = "harvest", Hostnames = "hostnames", Http = "http",
        Http2784 = "http_2784", Http443 = "http_443", Http8001 = "http_8001", Imap4 = "imap4", Irc = "IRC",
        IsoTsap = "iso_tsap", Klogin = "klogin", Kshell = "kshell", Ldap = "ldap", Link = "link",
        Login = "login", Mtp = "mtp", Name = "name", NetbiosDgm = "netbios_dgm", NetbiosNs = "netbios_ns",
        NetbiosSsn = "netbios_ssn", Netstat = "netstat", Nnsp = "nnsp", Nntp = "nntp", NtpU = "ntp_u",
        #[default] Other = "other", PmDump = "pm_dump", Pop2 = "pop_2", Pop3 = "pop_3", Printer = "printer",
        Private = "private", RedI = "red_i", RemoteJob = "remote_job", Rje = "rje", Shell = "shell",
        Smtp = "smtp", SqlNet = "sql_net", Ssh = "ssh", Sunrpc = "sunrpc", Supdup = "supdup",
        Systat = "systat", Telnet = "telnet", TftpU = "tftp_u", TimI = "tim_i", Time = "time", UrhI = "urh_i",
        UrpI = "urp_i", Uucp = "uucp", UucpPath = "uucp_path", Vmnet = "vmnet", Whois = "whois", X11 = "X11",
        Z3950 = "Z39_50",
    }
}
