-- A history in format 1, which every later build must read. Its times lie ahead, so they never lapse.
PRAGMA application_id = 1718903656;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE bodies (id INTEGER PRIMARY KEY REFERENCES verdicts ON DELETE CASCADE, json TEXT NOT NULL);
INSERT INTO "bodies" VALUES(1,'{"cause":"memory.failed","scope":"component","class":"hw.memory.uncorrected","severity":"fatal","component":"DIMM_A1","place":"","nodes":["n2"],"ranks":[],"time":4102444800.0,"trusted":true,"evidence":[{"class":"hw.memory.uncorrected","severity":"fatal","source":"kernel","node":"n2","component":"DIMM_A1","evidence":"EDAC MC0: 1 UE memory read error on DIMM_A1 (channel:0 slot:0 page:0x77)","time":4102444800.0,"count":1,"trusted":true,"chain":["memory.failed","hw.memory.uncorrected"]}],"exact":true,"advice":"Replace the DIMM.","harm":"faulty","offence":2,"times":1,"job":"sample","action":"note","policy":"default.policy:24","seconds":0.09876704216003418}');
CREATE TABLE causes (name TEXT PRIMARY KEY, confirmed INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO "causes" VALUES('memory.failed',1);
CREATE TABLE nodes (name TEXT PRIMARY KEY, faulty INTEGER NOT NULL DEFAULT 0, by_hand INTEGER NOT NULL DEFAULT 0, reason TEXT NOT NULL DEFAULT '', offences INTEGER NOT NULL DEFAULT 0, offended REAL NOT NULL DEFAULT 0) WITHOUT ROWID;
INSERT INTO "nodes" VALUES('n2',1,0,'memory.failed DIMM_A1 on n2 (hw.memory.uncorrected, fatal)',2,4102444800.0);
CREATE TABLE places (node TEXT, id INTEGER REFERENCES verdicts ON DELETE CASCADE, PRIMARY KEY (node, id)) WITHOUT ROWID;
INSERT INTO "places" VALUES('n2',1);
CREATE TABLE verdicts (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, job TEXT NOT NULL, cause TEXT NOT NULL, class TEXT NOT NULL, action TEXT NOT NULL);
INSERT INTO "verdicts" VALUES(1,4102444800.0,'sample','memory.failed','hw.memory.uncorrected','note');
CREATE INDEX verdicts_by_time ON verdicts (time);
CREATE INDEX places_by_id ON places (id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('verdicts',1);
COMMIT;
