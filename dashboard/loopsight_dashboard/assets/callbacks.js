// The callbacks that run in the browser. app.py wires them up.

(() => {
  let previous = { path: location.pathname, url: null };

  function goWith(changes) {
    const url = new URL(location.href);
    for (const [name, value] of Object.entries(changes)) {
      if (value) url.searchParams.set(name, value);
      else url.searchParams.delete(name);
    }
    loopsight.go(url.href);
  }

  // What a browser does by itself after a page load: scroll, and place the focus.
  function arrive(url) {
    const path = new URL(url).pathname;
    const selected = document.querySelector("[aria-current=step]");
    const drawer = document.querySelector(".drawer > div");
    if (path !== previous.path) {
      scrollTo(0, 0);
      document.getElementById("page").focus({ preventScroll: true });
    } else if (previous.step && !drawer) {
      [...document.links].find((link) => link.href === previous.step)?.focus();
    }
    selected?.scrollIntoView({ block: "nearest" });
    drawer?.scrollTo(0, 0);
    drawer?.focus({ preventScroll: true });
    if (loopsight.wantsSearch) document.querySelector(".control-q input")?.select();
    loopsight.wantsSearch = false;
    previous = { path, url, step: selected?.href ?? selected?.querySelector("a").href };
  }

  window.dash_clientside ??= {};
  window.dash_clientside.loopsight = {
    timeZone: () => Intl.DateTimeFormat().resolvedOptions().timeZone,

    // Drawing a page again would take away what a person is typing, choosing or copying.
    poll(tick, shown) {
      const busy =
        document.hidden ||
        document.querySelector("#page[data-dash-is-loading], .dash-dropdown-content") ||
        document.querySelector(".control input[type=text]:focus") ||
        !getSelection().isCollapsed;
      return shown?.live && !busy ? tick : dash_clientside.no_update;
    },

    pageShown(shown) {
      if (!shown) return;
      document.title = `${shown.title} · Loopsight`;
      if (shown.url !== previous.url) requestAnimationFrame(() => arrive(shown.url));
    },

    controlChanged(values, drawn) {
      const changes = {};
      drawn.forEach(({ name, value, resets }, at) => {
        if ((values[at] ?? "") === value) return;
        for (const outdated of resets) changes[outdated] = null;
        changes[name] = values[at];
      });
      if (Object.keys(changes).length) goWith(changes);
    },

    periodClicked(clicks) {
      const period = clicks.find(Boolean)?.points[0].customdata;
      if (!period) return;
      const url = new URL(`/runs${location.search}`, location.href);
      url.searchParams.delete("range");
      url.searchParams.set("since", period[0]);
      url.searchParams.set("until", period[1]);
      loopsight.go(url.href);
    },
  };
})();
