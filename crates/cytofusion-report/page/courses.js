// Treatments through time.
"use strict";

const inTime = rows => rows.toSorted((a, b) => inNaturalOrder(timeOf(a.treatment) ?? "", timeOf(b.treatment) ?? ""));

function otherTimeLinks(name) {
  const others = inTime(courses.get(courseOf(name)) ?? []).filter(row => row.treatment !== name);
  return others.map(row => link(timeOf(row.treatment) ?? "none", { treatment: row.treatment }, "hit-detail"));
}

// A point for each time of the named courses: of the readout if its times are numbers, and otherwise of the score.
function coursePoints(names, readout) {
  const isNamed = row => names.includes(courseOf(row.treatment));
  const point = row => ({ course: courseOf(row.treatment), isChanged: isSignificant(row) });
  const ofReadout = tables.readouts.filter(row => row.readout === readout && row.time != null && isNamed(row));
  if (ofReadout.length === 0) {
    const points = inTime(treatments.filter(isNamed)).map(row => ({
      ...point(row),
      time: timeOf(row.treatment),
      value: row.score,
    }));
    const x = { type: "point", domain: timePoints.toSorted(inNaturalOrder) };
    return { points, controls: [], x, label: "Hit score" };
  }
  const points = d3.sort(ofReadout, row => row.time).map(row => ({ ...point(row), time: row.time, value: row.value }));
  const controls = tables.controlCourses.filter(row => row.readout === readout);
  return { points, controls, x: { type: "linear" }, label: readout };
}

function drawCourses() {
  const chosen = treatmentsByName.has(chosenTreatment()) ? [courseOf(chosenTreatment())] : [];
  const names = [...new Set([...chosen, ...courses.keys()])].slice(0, PALETTE.length);
  const { points, controls, x, label } = coursePoints(names, chosenReadout());
  const hasControls = controls.length > 0;
  const dots = { x: "time", y: "value", r: 3.5, stroke: "course", title: row => `${row.course}: ${row.value}` };
  const options = {
    width: 760,
    height: 340,
    marginLeft: 56,
    marginBottom: 36,
    x: { ...x, label: "Time" },
    y: { label, grid: true, nice: true },
    color: {
      domain: [...names, ...(hasControls ? ["Negative controls"] : [])],
      range: [...PALETTE.slice(0, names.length), GREY],
    },
    marks: [
      Plot.line(controls, { x: "time", y: "value", stroke: GREY, strokeDasharray: "4 3" }),
      Plot.line(points, { x: "time", y: "value", stroke: "course" }),
      Plot.dot(points, { ...dots, fill: "white" }),
      Plot.dot(
        points.filter(row => row.isChanged),
        { ...dots, fill: "course" },
      ),
    ],
  };
  byId("course-plot").replaceChildren(
    chart(`${label} through time`, options, { key: "own" }),
    note(
      "Filled dots differ significantly from the controls at that time.",
      hasControls && "Values are the medians of wells, in the readout that is chosen above.",
      courses.size > names.length &&
        `These are the chosen treatment and the strongest others, of ${counted(courses.size, "time course")}.`,
    ),
  );
}

function showCourses() {
  if (courses.size === 0) return byId("courses").remove();
  whenChanged(["readout", "treatment", "search"], drawCourses);
}
