// One clock, counted from the start of the page's span, that every film follows.
const over = document.getElementById("over");
const button = document.querySelector("button");
const videos = [...document.querySelectorAll("video")];
const first = Number(over.getAttribute("aria-valuemin"));
const length = Number(over.getAttribute("aria-valuemax")) - first;
const MAX_DRIFT_SECONDS = 0.2;
const STEP_SECONDS = 0.04;
let now = 0;
let playingSince = null;

function show(seconds) {
  now = Math.min(Math.max(seconds, 0), length);
  document.getElementById("cursor").style.left = `${(100 * now) / length}%`;
  document.querySelector("output").value = `${(first + now).toFixed(2)} s`;
  over.setAttribute("aria-valuenow", first + now);
  for (const video of videos) {
    const drift = Math.abs(video.currentTime - Math.min(now, video.duration));
    // The millisecond keeps a time on a frame's edge from showing the frame before.
    if (playingSince === null || (drift > MAX_DRIFT_SECONDS && !video.seeking)) video.currentTime = now + 0.001;
  }
}

function play(isOn) {
  playingSince = null;
  show(isOn && now >= length ? 0 : now);
  button.textContent = isOn ? "Pause" : "Play";
  for (const video of videos) isOn ? video.play().catch(() => {}) : video.pause();
  if (isOn) {
    playingSince = performance.now() / 1000 - now;
    requestAnimationFrame(advance);
  }
}

function advance() {
  if (playingSince === null) return;
  show(performance.now() / 1000 - playingSince);
  now < length ? requestAnimationFrame(advance) : play(false);
}

function jump(seconds) {
  now = seconds;
  play(false);
}

// A film in a data address cannot be sought in every browser, and one in a blob can.
for (const video of videos) {
  const bytes = Uint8Array.from(atob(video.dataset.film), (letter) => letter.charCodeAt(0));
  video.src = URL.createObjectURL(new Blob([bytes], { type: "video/webm" }));
}
over.onpointerdown = over.onpointermove = (event) => {
  if (!event.buttons) return;
  const box = over.getBoundingClientRect();
  over.setPointerCapture(event.pointerId);
  jump((length * (event.clientX - box.left)) / box.width);
};
over.onkeydown = (event) => {
  const steps = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (steps) jump(now + steps * (event.shiftKey ? 1 : STEP_SECONDS));
  else if (event.key === " ") button.click();
  else return;
  event.preventDefault();
};
button.onclick = () => play(playingSince === null);
show(0);
