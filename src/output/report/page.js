for (const slider of document.querySelectorAll("input[data-frames]")) {
  const frames = JSON.parse(slider.dataset.frames);
  const panel = slider.closest("figure").querySelector("svg > g:last-of-type");
  slider.addEventListener("input", () => {
    const [moment, strokes] = frames[slider.value];
    panel.querySelector("text").textContent = moment;
    panel.querySelector("path").setAttribute("d", strokes);
    slider.setAttribute("aria-valuetext", moment);
  });
}

// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  closed.forEach((own) => (own.open = true));
  addEventListener("afterprint", () => closed.forEach((own) => (own.open = false)), { once: true });
});
