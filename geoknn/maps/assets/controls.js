// The indicator and the switches, and the state of the page that they make.

class Controls {
  /** Offer the controls that the page's data has a use for. */
  constructor(box, data) {
    const find = (selector) => box.querySelector(selector);
    const [{ difference, intervals, panes }] = data.views;
    const uses = {
      places: panes[1].isTypical && panes[1].dots !== null,
      difference,
      uncertainty: intervals?.scale,
    };
    for (const name in uses) if (!uses[name]) find(`.${name}`).parentNode.remove();
    find(".tiles").defaultChecked = data.tiles.shown;
    find(".search").hidden = ![...data.dots, ...data.shapes].some(({ names }) => names);
    this.indicator = find(".indicator");
    this.indicator.hidden = data.views.length < 2;
    this.indicator.append(...data.views.map(({ name }) => new Option(name)));
    this.switches = [...box.querySelectorAll("[type=checkbox]")];
    this.views = data.views;
  }

  /** `layer` is what the right pane shows in place of the estimate, if anything. */
  state() {
    const on = Object.fromEntries(this.switches.map((box) => [box.className, box.checked]));
    const band = this.indicator.selectedIndex;
    const view = this.views[band];
    const layers = [
      { name: "difference", heading: "Difference", scale: view.difference },
      {
        name: "uncertainty",
        heading: "Uncertainty: darker is less sure",
        scale: view.intervals?.scale,
      },
    ];
    const layer = layers.find(({ name }) => on[name]);
    return { band, view, layer, places: on.places ?? true, tiles: on.tiles };
  }

  onChange(act) {
    const layers = this.switches.filter((box) => box.matches(".difference, .uncertainty"));
    for (const control of [this.indicator, ...this.switches]) {
      control.onchange = () => {
        if (layers.includes(control)) layers.forEach((box) => (box.checked &&= box === control));
        act();
      };
    }
  }
}
