//! Which panel goes where, in each view and at each size.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::Model;
use super::controls::{Controls, View};
use super::model::Scene;
use super::panels::{
    alarms, arm, banner, bars, dialogs, guide, health, joints, log, monitors, network, plots, safeguards,
    stale,
};

/// From this many columns, panels stand three abreast.
const WIDE: u16 = 140;
/// From this many rows in all, the banner is bolder and the overview has plots.
const TALL: u16 = 36;

pub fn draw(model: &Model, controls: &Controls, area: Rect, buffer: &mut Buffer) {
    let (wide, tall) = (area.width >= WIDE, area.height >= TALL);
    let guide_rows = if model.guide.is_some() { guide::rows(wide) } else { 0 };
    // On a terminal that is too small, the state and the keys are the last to go.
    let [rest, keys] = Layout::vertical([Fill(1), Length(1)]).areas(area);
    let [tabs, state, body, story] =
        Layout::vertical([Length(1), Length(banner::rows(tall)), Fill(1), Length(guide_rows)]).areas(rest);

    bars::tabs(model, controls, tabs, buffer);
    banner::draw(model, state, buffer);
    if let Some(scene) = model.scene() {
        Body { model, controls, scene, wide, tall }.draw(body, buffer);
    }
    if model.live().is_none() {
        stale::draw(model, body, buffer);
    }
    if let Some(told) = &model.guide {
        guide::draw(told, wide, story, buffer);
    }
    dialogs::draw(model, controls, body.union(story), buffer);
    bars::keys(model, keys, buffer);
}

struct Body<'a> {
    model: &'a Model,
    controls: &'a Controls,
    scene: Scene<'a>,
    wide: bool,
    tall: bool,
}

impl Body<'_> {
    fn draw(&self, area: Rect, buffer: &mut Buffer) {
        let Self { model, controls, scene, .. } = *self;
        match controls.view {
            View::Overview => self.overview(area, buffer),
            View::Arm => self.arm_beside_safeguards(area, buffer),
            View::Joints => self.joints_over_plots(area, buffer),
            View::Health => {
                let [top, bottom] = Layout::vertical([Length(health::rows(scene)), Fill(1)]).areas(area);
                let [drives, links] = Layout::horizontal([Fill(2), Fill(3)]).areas(top);
                health::drives(scene, drives, buffer);
                health::links(scene, links, buffer);
                let [middle, bottom] =
                    Layout::vertical([Length(monitors::rows(&model.detectors.monitors)), Fill(1)])
                        .areas(bottom);
                monitors::draw(&model.detectors.monitors, middle, buffer);
                alarms::draw(model, bottom, buffer);
            }
            View::Network => network::draw(&model.detectors.network, controls.alarm, area, buffer),
            View::Log => log::draw(model, controls, true, area, buffer),
        }
    }

    fn overview(&self, area: Rect, buffer: &mut Buffer) {
        let Self { model, controls, scene, wide, tall } = *self;
        let bottom_rows = if tall { health::LINK_ROWS } else { area.height / 3 };
        let [top, mut bottom] = Layout::vertical([Fill(1), Length(bottom_rows)]).areas(area);
        let [left, right] = Layout::horizontal([Fill(if wide { 5 } else { 6 }), Fill(6)]).areas(top);
        if wide {
            self.arm_beside_safeguards(left, buffer);
        } else {
            arm::draw(scene, left, buffer);
        }
        if tall {
            self.joints_over_plots(right, buffer);
        } else {
            joints::draw(scene, controls.joint, right, buffer);
        }
        if wide && tall {
            let links;
            [bottom, links] = Layout::horizontal([Fill(1), Length(health::LINK_COLUMNS)]).areas(bottom);
            health::links(scene, links, buffer);
        }
        log::draw(model, controls, false, bottom, buffer);
    }

    fn arm_beside_safeguards(&self, area: Rect, buffer: &mut Buffer) {
        let [left, right] =
            Layout::horizontal([Fill(1), Length(safeguards::columns(self.scene))]).areas(area);
        arm::draw(self.scene, left, buffer);
        safeguards::draw(self.scene, right, buffer);
    }

    fn joints_over_plots(&self, area: Rect, buffer: &mut Buffer) {
        let rows = joints::rows(self.scene).min(area.height.saturating_sub(plots::LEAST_ROWS));
        let [table, plotted] = Layout::vertical([Length(rows), Fill(1)]).areas(area);
        joints::draw(self.scene, self.controls.joint, table, buffer);
        plots::draw(self.scene, self.controls.joint, plotted, buffer);
    }
}
