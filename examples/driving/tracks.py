"""Gathers the GPS points of all logs into the table that `vercd split` reads."""

from lib.logs import input_folder, output

with output("tracks.csv").open("w") as table:
    table.write("log_id,time,lat,lon\n")
    for log in sorted(input_folder("frames").iterdir()):
        for point in (log / "gps.csv").read_text().splitlines()[1:]:
            table.write(f"{log.name},{point}\n")
