{
 "persona": "I am Moss.",
 "sleep": false,
 "reminders": true,
 "accepts": [
  "note"
 ],
 "schedules": [
  {
   "name": "yearly",
   "cron": "0 0 1 1 *",
   "prompt": "Sum up.",
   "collects": [
    "note"
   ]
  }
 ]
}