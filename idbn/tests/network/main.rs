//! Reading data, and training and using models, on made-up connections.

mod data;
mod model;

use armwarden_idbn::{Class, Connection, Content, Dataset, Example, Flag, Label, Service, Traffic};
use armwarden_learning::seeded;
use rand::RngExt;

/// Web requests, a SYN flood and a scan, in turn.
fn made_up(rows: usize, seed: u64) -> Dataset {
    let mut random = seeded(seed);
    let example = |row: usize| {
        let mut about = |size: f32| (size * random.random_range(0.5..1.5)).round();
        let (class, service, flag, traffic) = match row % 3 {
            0 => {
                let (src_bytes, dst_bytes, count) = (about(300.0), about(4000.0), about(4.0));
                (
                    Class::Normal,
                    Service::Http,
                    Flag::Sf,
                    Traffic { src_bytes, dst_bytes, count, ..Traffic::default() },
                )
            }
            1 => (
                Class::Dos,
                Service::Http,
                Flag::S0,
                Traffic { count: about(200.0), serror_rate: 1.0, ..Traffic::default() },
            ),
            _ => (
                Class::Probe,
                Service::Private,
                Flag::Rej,
                Traffic { count: about(20.0), rerror_rate: 0.75, ..Traffic::default() },
            ),
        };
        let connection =
            Connection { service, flag, traffic, content: Some(Content::default()), ..Connection::default() };
        Example { connection, label: Label::Class(class) }
    };
    Dataset::new("made up", (0..rows).map(example).collect())
}

fn without_content(mut data: Dataset) -> Dataset {
    data.examples.iter_mut().for_each(|example| example.connection.content = None);
    data
}
