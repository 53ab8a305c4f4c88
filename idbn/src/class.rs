//! What a connection is taken for.

use crate::nominal::nominal;

nominal! {
    /// Normal traffic, or one of NSL-KDD's four families of attack: denial of service, probing,
    /// remote-to-local (a break-in) and user-to-root (an escalation).
    Class { #[default] Normal = "normal", Dos = "dos", Probe = "probe", R2l = "r2l", U2r = "u2r" }
}

impl Class {
    /// Whether this is anything but normal traffic.
    pub fn is_attack(self) -> bool {
        self != Self::Normal
    }
}

/// NSL-KDD's attack types. Some papers put `httptunnel` and `worm` elsewhere.
const FAMILIES: [(Class, &str); 4] = [
    (Class::Dos, "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm"),
    (Class::Probe, "ipsweep mscan nmap portsweep saint satan"),
    (
        Class::R2l,
        "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy warezclient \
         warezmaster worm xlock xsnoop",
    ),
    (Class::U2r, "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm"),
];

/// What a table says that a connection is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    /// Normal, or an attack of a known family.
    Class(Class),
    /// An attack of no stated family, as in NSL-KDD's ARFF files.
    Anomaly,
}

impl Label {
    /// The label for a class, an attack type of NSL-KDD or `anomaly`, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        // KDD Cup 1999 ends each row with a full stop.
        let name = name.trim_end_matches('.');
        let is_among = |names: &str| names.split(' ').any(|known| known.eq_ignore_ascii_case(name));
        let family = || FAMILIES.iter().find(|(_, types)| is_among(types)).map(|(class, _)| *class);
        Class::named(name)
            .or_else(family)
            .map(Self::Class)
            .or(is_among("anomaly attack").then_some(Self::Anomaly))
    }

    /// Its name in a flow table.
    pub fn name(self) -> &'static str {
        self.class().map_or("anomaly", Class::name)
    }

    /// The class, if it is stated.
    pub fn class(self) -> Option<Class> {
        match self {
            Self::Class(class) => Some(class),
            Self::Anomaly => None,
        }
    }

    /// Whether this is anything but normal traffic.
    pub fn is_attack(self) -> bool {
        self != Self::Class(Class::Normal)
    }
}

/// What a model makes of one connection.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Judgement {
    /// The verdict.
    pub class: Class,
    /// The network takes it for normal, and novelty alone makes it an attack.
    pub by_novelty: bool,
    /// The distance from healthy traffic, as a multiple of the model's limit: above 1 is an attack.
    /// It is 0 in a model without a novelty score.
    pub novelty: f32,
}
