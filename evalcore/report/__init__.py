"""Files for people and other programs: the HTML report, CSV, JUnit XML and samples."""
