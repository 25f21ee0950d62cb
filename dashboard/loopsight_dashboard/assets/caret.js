// After each key, a debounced dcc.Input sets a timer to put the caret back where it already is.
// On a busy page the next key comes first, and "Kyoto" turns into "Kyoot".

addEventListener("focusin", ({ target }) => {
  if (target.matches(".control input")) target.setSelectionRange = () => {};
});
