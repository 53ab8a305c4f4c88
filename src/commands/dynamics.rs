//! `dynamics`: rigid-body torques and the tip's position for a table of states.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use armwarden_dynamics::{Assembly, Model, Urdf};
use armwarden_tables::{StateTable, Table, TableWriter};

use crate::output::{Finding, Format, note};

#[derive(clap::Args)]
pub struct Args {
    /// The arm
    urdf: PathBuf,
    /// A CSV with the columns q:JOINT, v:JOINT and a:JOINT
    states: PathBuf,
    /// The link whose position is printed [default: the child of the deepest joint]
    #[arg(long, value_name = "LINK")]
    tip: Option<String>,
}

pub fn run(args: Args, format: Format) -> Result<Finding> {
    let urdf = armwarden_config::read_urdf(&args.urdf)?;
    let table = Table::open(&args.states)?;
    let assembly = assemble(&urdf, &table.joint_names());
    let model = Model::new(&urdf, &assembly).with_context(|| args.urdf.display().to_string())?;
    let tip = args.tip.as_deref().unwrap_or(model.deepest_link());
    let tip = model.link(tip).with_context(|| {
        format!("{} has no link named `{tip}`; give --tip one of its links", args.urdf.display())
    })?;

    let names: Vec<&str> = assembly.joints.iter().map(|joint| joint.name.as_str()).collect();
    let torques = names.iter().map(|name| format!("tau:{name}"));
    let columns: Vec<String> = torques.chain(["tip_x", "tip_y", "tip_z"].map(String::from)).collect();
    let mut rows = StateTable::new(table, &names)?.map(|state| {
        let state = state?;
        let mut row = model.inverse(&state.q, &state.v, &state.a)[..names.len()].to_vec();
        row.extend(&model.link_pose(tip, &state.q).translation.vector);
        anyhow::Ok(row)
    });

    let mut out = BufWriter::new(io::stdout().lock());
    if format == Format::Json {
        writeln!(
            out,
            "{}",
            serde_json::json!({ "columns": columns, "rows": rows.collect::<Result<Vec<_>>>()? })
        )?;
        out.flush()?;
    } else {
        let mut writer = TableWriter::new(out, columns)?;
        rows.try_for_each(|row| anyhow::Ok(writer.write_row(&row?)?))?;
        writer.finish()?;
    }
    Ok(Finding::None)
}

/// The rigid arm with the joints that the table names, in its order. A table that numbers its
/// joints, or names one that the URDF lacks, is held to all of the URDF's.
fn assemble(urdf: &Urdf, named: &[String]) -> Assembly {
    let mut assembly = Assembly::rigid(urdf);
    let place = |name: &str| named.iter().position(|named| named.eq_ignore_ascii_case(name));
    let found = assembly.joints.iter().filter(|joint| place(&joint.name).is_some()).count();
    if found > 0 && found == named.len() {
        for absent in assembly.joints.extract_if(.., |joint| place(&joint.name).is_none()) {
            note(&format!("note: the table has no columns for {}, so it is locked at zero", absent.name));
        }
        assembly.joints.sort_by_key(|joint| place(&joint.name));
    }
    assembly
}
