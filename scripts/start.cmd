@echo off
rem scripts/start for Windows.
setlocal
cd /d "%~dp0.."
set PYTHONUTF8=1

set "PYTHON=python"
where py >nul 2>nul && set "PYTHON=py -3"
%PYTHON% scripts\prepare.py || exit /b 1

if "%~1"=="" (.venv\Scripts\python.exe bot.py) else (.venv\Scripts\nekro.exe %*)
exit /b %ERRORLEVEL%
