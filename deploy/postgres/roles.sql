-- Run once by a superuser, with the two passwords in the environment.
\getenv owner_password OWNER_PASSWORD
\getenv service_password SERVICE_PASSWORD

CREATE ROLE compass_owner LOGIN PASSWORD :'owner_password';
CREATE ROLE compass_service LOGIN NOINHERIT PASSWORD :'service_password';
CREATE DATABASE compass OWNER compass_owner ENCODING 'UTF8' TEMPLATE template0;
