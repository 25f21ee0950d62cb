// Dash keeps quiet when a request fails, and a live page would pass for current.

(() => {
  const send = window.fetch;

  window.fetch = async (...request) => {
    let reply;
    try {
      return (reply = await send(...request));
    } finally {
      document.getElementById("unreachable")?.toggleAttribute("hidden", Boolean(reply?.ok));
    }
  };
})();
